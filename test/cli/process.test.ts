import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Command } from 'commander';
import { expect, onTestFinished, test, vi } from 'vitest';
import { addOperatorCommands, commandGroups } from '../../src/cli/commands/operator-commands.ts';
import { connectOperator } from '../../src/cli/operator.ts';
import { spawnProcess } from '../../test-support/processes.ts';
import { buildSayMessages, createShopFixture } from '../../test-support/shop-fixture.ts';
import { createTempDirectory } from '../../test-support/temp-directory.ts';

const signedHeaders = vi.hoisted(() => []);
// Replaces the network for non-loopback URLs: their requests are signed and recorded, but never sent.
vi.mock('../../src/http/client/transport.ts', async (importOriginal) => {
  const transport = await importOriginal();
  const sendRequest = async (request, options) => {
    if (request.url.hostname === '127.0.0.1') return transport.sendRequest(request, options);
    signedHeaders.push(await options.sign(request));
    return '{}';
  };
  return { ...transport, sendRequest };
});

test("the executable reads PARLEY_URL, and exits with the command's code", async () => {
  const { kit, begin } = await createShopFixture();
  await begin('order', buildSayMessages(1));
  const env = { ...process.env, PARLEY_URL: kit.url };
  const { exited } = spawnProcess(process.execPath, ['--conditions=parley-source', 'src/cli/main.ts', 'why', 'stock'], {
    env,
  });
  expect(await exited).toEqual({ code: 4, output: expect.stringMatching(/^Queue stock has no activation/) });
});

test("signs with the profile's credentials, for the URL's region or else the profile's", async () => {
  const file = join(createTempDirectory(), 'config');
  writeFileSync(
    file,
    '[profile ops]\nregion = eu-north-1\naws_access_key_id = DUMMYKEY\naws_secret_access_key = dummy\n',
  );
  onTestFinished(() => void vi.unstubAllEnvs());
  for (const name of ['PROFILE', 'REGION', 'DEFAULT_REGION', 'ACCESS_KEY_ID', 'SECRET_ACCESS_KEY'])
    vi.stubEnv(`AWS_${name}`, undefined);
  vi.stubEnv('AWS_CONFIG_FILE', file);
  vi.stubEnv('AWS_SHARED_CREDENTIALS_FILE', `${file}.none`);
  vi.stubEnv('AWS_EC2_METADATA_DISABLED', 'true');
  for (const url of ['https://broker.invalid', 'https://abc.execute-api.us-west-2.amazonaws.invalid']) {
    await (await connectOperator({ url, profile: 'ops' })).admin.pause('stock');
  }
  expect(
    signedHeaders.map(({ authorization }) =>
      /Credential=(\w+)\/\d+\/([\w-]+)\/execute-api/.exec(authorization).slice(1),
    ),
  ).toEqual([
    ['DUMMYKEY', 'eu-north-1'],
    ['DUMMYKEY', 'us-west-2'],
  ]);
});

test('every example in the help text is accepted by its command', () => {
  const examples = Object.values(commandGroups)
    .flat()
    .flatMap((definition) => definition.examples);
  const accepted = [];
  for (const example of examples) {
    const program = addOperatorCommands(new Command('parley'));
    for (const command of program.commands) command.exitOverride().action(() => void accepted.push(example));
    program.parse(example.split(' > ')[0].match(/"[^"]*"|'[^']*'|\S+/g), { from: 'user' });
  }
  expect(accepted).toEqual(examples);
  expect(new Set(examples.map((example) => example.split(' ')[0])).size).toBe(
    Object.values(commandGroups).flat().length,
  );
});
