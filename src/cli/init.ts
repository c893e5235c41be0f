import { Command } from 'commander';
import { escapeControlCharacters } from '../util/terminal.ts';
import { parseNonBlank } from './option-parsers.ts';

const EXAMPLES = `
It never overwrites a file. The project depends on a tarball of this Parley version, which is written to vendor/.

Example:
  parley init bank`;

export function createInitCommand(): Command {
  return new Command('init')
    .description('write a small working project: a contract, a service, a test and a stack')
    .argument('[directory]', 'where to write it', parseNonBlank, '.')
    .addHelpText('after', EXAMPLES)
    .action(async (directory: string) => {
      const { writeProject } = await import('../scaffold/project.ts');
      const files = await writeProject(directory);
      const indentLines = (lines: string[]): string => lines.map((line) => `  ${line}`).join('\n');
      const nextSteps = indentLines(['npm install', 'npm test', 'npm start']);
      const location = directory === '.' ? 'this directory' : escapeControlCharacters(directory);
      console.log(`Wrote:\n${indentLines(files)}\n\nNext, in ${location}:\n${nextSteps}`);
    });
}
