import { randomBytes } from 'node:crypto';
import { Command } from 'commander';
import { CONSOLE_PATH } from '../console/api.ts';
import { escapeControlCharacters } from '../util/terminal.ts';
import { addConnectionOptions, type ConnectionOptions, connectOperator } from './operator.ts';
import { parsePort } from './option-parsers.ts';

/** Longer than on the embedded host, since on AWS each query is billed. */
const REFRESH_INTERVAL_MS = 5000;

const EXAMPLES = `
The link contains a token that is valid until the command exits.
Anyone on this machine who has it can act with your credentials.

Example:
  parley console --url https://abc123.execute-api.eu-west-1.amazonaws.com --profile prod`;

export function createConsoleCommand(): Command {
  return addConnectionOptions(new Command('console'))
    .description('serve the console for a broker, on loopback, until it is stopped')
    .option('--port <number>', 'the port to listen on, or 0 for any free one', parsePort, 0)
    .addHelpText('after', EXAMPLES)
    .action(async (options: ConnectionOptions & { port: number }) => {
      // Imported lazily, so that other commands and `--help` start quickly.
      const { createConsoleApp } = await import('../console/server.ts');
      const { listenOnLoopback } = await import('../hosts/embedded/server/listener.ts');

      const { url, admin } = await connectOperator(options);
      // Reports a wrong URL or profile in the terminal instead of in the browser.
      await admin.catalog();

      const token = randomBytes(32).toString('base64url');
      const listener = await listenOnLoopback(options.port);
      listener.serve(createConsoleApp({ admin, token, about: { broker: url, refreshMs: REFRESH_INTERVAL_MS } }));
      console.log(
        `The console for ${escapeControlCharacters(url)} is at ${listener.url}${CONSOLE_PATH}#token=${token}`,
      );
    });
}
