// `npm start` runs `parley local` with the box office example, and runs one sale. It accepts the same options.
import { createServer } from 'node:net';
import { fileURLToPath } from 'node:url';
import { runBoxOffice } from '../examples/box-office/run.ts';
import { createLocalCommand, DEFAULT_PORT } from '../src/cli/local.ts';
import { runProgram } from '../src/cli/run.ts';
import { connect } from '../src/client/connect.ts';

function formatCurlExamples(url: string, concert: string): string {
  const conversationsUrl = `${url}/services/BoxOffice/conversations`;
  const request = { type: 'RequestSeats', body: { seats: 4 } };
  const begin = { to: 'Inventory', conversation: `order-${concert}`, targetGroup: concert, messages: [request] };
  const toCurlOptions = (value: object): string =>
    `-w '\\n' -H 'content-type: application/json' -d '${JSON.stringify(value)}'`;
  return `
To act as a box office yourself, run these commands in another terminal.

# Put 100 seats on sale.
curl -s -X PUT '${url}/queues/Inventory/state?group=${concert}' ${toCurlOptions({ state: { left: 100 } })}
# Request 4 seats. This activates Inventory.
curl -s ${conversationsUrl} ${toCurlOptions(begin)}
# Read the reply. It stays in the queue until you commit its lock.
curl -s ${url}/queues/BoxOffice/receive ${toCurlOptions({ conversation: begin.conversation, wait: 10 })}
# Get the status of the request.
curl -s ${conversationsUrl}/${begin.conversation}/messages/1 -w '\\n'

Every route is in ${url}/openapi.json. Ctrl-C stops the host.`;
}

function isPortFree(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer().on('error', () => resolve(false));
    server.listen(port, '127.0.0.1', () => server.close(() => resolve(true)));
  });
}

const command = createLocalCommand(async ({ url }) => {
  console.log();
  const { concert } = await runBoxOffice(connect({ url }));
  console.log(formatCurlExamples(url, concert.replace('concert', 'matinee')));
});
command.name('npm start --');
command.setOptionValueWithSource('app', fileURLToPath(import.meta.resolve('../examples/box-office/app.ts')), 'default');
if (!(await isPortFree(DEFAULT_PORT))) command.setOptionValueWithSource('port', 0, 'default');
await runProgram(command);
