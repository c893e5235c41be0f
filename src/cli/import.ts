import { Command, InvalidArgumentError } from 'commander';
import { writeStdout } from './stdout.ts';

interface ImportOptions {
  json?: boolean;
  variable?: Record<string, string>;
}

const EXAMPLES = `
The catalog goes to standard output. Renamed objects and unsupported features are reported on standard error.
If a broker statement cannot be parsed, no catalog is printed and the exit code is 1.

Examples:
  parley import broker.sql > catalog.yaml
  parley import database/broker > catalog.yaml
  parley import types.sql services.sql -v Database=Sales -v Env=prod --json > catalog.json`;

export function createImportCommand(): Command {
  return new Command('import')
    .description("print a catalog for the objects in SQL Server Service Broker's scripts")
    .argument('<path...>', 'T-SQL scripts, or directories of them, in the order in which they run')
    .option('-v, --variable <name=value>', 'a SQLCMD variable; repeat it for each one', addVariable)
    .option('--json', 'print JSON instead of YAML')
    .addHelpText('after', EXAMPLES)
    .action(runImport);
}

async function runImport(paths: string[], { json, variable }: ImportOptions): Promise<void> {
  // Imported lazily, so that other commands and `--help` start quickly.
  const { findScripts } = await import('../importer/find-scripts.ts');
  const { readScript } = await import('../importer/read-script.ts');
  const { importScripts } = await import('../importer/import-scripts.ts');
  const { formatReport, toJson, toYaml } = await import('../importer/print.ts');

  const scripts = [];
  for (const file of await findScripts(paths)) scripts.push(await readScript(file));
  const imported = await importScripts(scripts, variable);
  const { catalog } = imported;
  const isEmpty = catalog !== undefined && Object.keys(catalog).length === 0;

  if (catalog && !isEmpty) await writeStdout(json ? toJson(catalog) : toYaml(catalog));
  else process.exitCode = 1;
  process.stderr.write(formatReport(imported));
  if (isEmpty) process.stderr.write('error: These scripts define no message type, contract, queue or service.\n');
}

function addVariable(text: string, previous: Record<string, string> = {}): Record<string, string> {
  const [, name, value = ''] = /^\s*([^\s=]+)\s*=(.*)$/s.exec(text) ?? [];
  if (name === undefined) throw new InvalidArgumentError('Expected name=value, such as Database=Sales.');
  return { ...previous, [name]: value };
}
