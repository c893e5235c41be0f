import type { Finding } from '../../protocol/admin-api.ts';
import type { CommandDefinition } from '../command-definition.ts';
import { exitCodes, formatTable } from '../output.ts';

export const whyCommand: CommandDefinition<{ service?: string }> = {
  usage: 'why <queue> [conversation]',
  summary: 'explain why a queue or a conversation is blocked, and how to fix it',
  details: `The exit code is ${exitCodes.blocked} if there are findings.`,
  options: [['--service <name>', 'the service that owns the handle, if several services share the queue']],
  examples: ['why inventory', 'why BoxOffice order-1234'],
  async run({ admin, output }, { service }, queue, conversation?: string) {
    const diagnosis = await admin.why(queue, { conversation, service });
    const { findings, summary } = diagnosis;
    await output.printResult(
      diagnosis,
      ...(findings.length > 0 ? findings.flatMap(formatFinding).slice(1) : [summary]),
    );
    if (findings.length > 0) output.streams.exit(exitCodes.blocked);
  },
};

function formatFinding({ sentence, fixes }: Finding): string[] {
  return ['', sentence, ...formatTable(fixes.map(({ command, note }) => [`  ${command}`, `# ${note}`]))];
}
