// Runs schemathesis against a temporary host on loopback. It fails on a 5xx, or on a response that the OpenAPI document
// does not describe. Requires Python 3.15. Arguments, such as `--seed 7`, are passed to schemathesis.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { ensurePythonTool } from '../../localstack/python-tool.ts';
import { testKit } from '../../src/testing.ts';

const resolvePath = (path) => fileURLToPath(new URL(path, import.meta.url));
const schemathesis = ensurePythonTool('schemathesis', '4.32.5');

const errorEvents = [];
const kit = await testKit({
  catalog: {
    contracts: {
      Order: {
        Place: { sentBy: 'initiator', schema: { type: 'object' }, replies: ['Receipt'], replyWithin: '1m' },
        Receipt: { sentBy: 'target', format: 'text' },
        Form: { sentBy: 'any', format: 'xml' },
        Scan: { sentBy: 'any', format: 'binary' },
      },
    },
    services: { Shop: { contracts: ['DEFAULT'] }, Depot: { contracts: ['DEFAULT', 'Order'] } },
  },
  report: (event) => event.event === 'error' && errorEvents.push(event),
  // A long poll would spend the run waiting.
  wrapPorts: (ports) => ({ ...ports, sleep: async () => {} }),
});

// schemathesis.toml draws these names most of the time, so that requests get past "unknown service".
for (const [from, to] of [
  ['Shop', 'Depot'],
  ['Depot', 'Shop'],
]) {
  for (const conversation of ['c1', 'c2', 'c3']) {
    const begin = { to, conversation, contract: 'DEFAULT', messages: [{ body: '1' }, { body: '{"a":2}' }] };
    await kit.api.transact(from, { actions: [{ begin }] });
  }
}

const checks = 'not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance';
const options = `--checks ${checks},unsupported_method --phases coverage,fuzzing --seed 1 --max-time 60 --warnings off`;
const child = spawn(
  schemathesis,
  [
    '--config-file',
    resolvePath('schemathesis.toml'),
    'run',
    `${kit.url}/openapi.json`,
    ...options.split(' '),
    ...process.argv.slice(2),
  ],
  { cwd: dirname(schemathesis), stdio: 'inherit', env: { ...process.env, no_proxy: '127.0.0.1' } },
);
const [exitCode] = await once(child, 'exit');
await kit.close();
for (const { during, error } of errorEvents) console.error(`${during}: ${error}`);
process.exitCode = exitCode === 0 && errorEvents.length === 0 ? 0 : 1;
