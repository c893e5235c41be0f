import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { spawnProcess } from '../../test-support/processes.ts';
import { buildSayMessages, createShopFixture } from '../../test-support/shop-fixture.ts';
import { createTempDirectory } from '../../test-support/temp-directory.ts';

/** Runs `script` in a shell where `parley` is the command under test. */
function runShell(script, url = '') {
  const definition = 'parley() { "$NODE" --conditions=parley-source src/cli/main.ts "$@"; }';
  const env = { ...process.env, NODE: process.execPath, PARLEY_URL: url };
  return spawnProcess('bash', ['-c', `set -o pipefail; ${definition}; ${script}`], { env }).exited;
}

describe.runIf(existsSync('/dev/full'))('output that cannot be written', () => {
  test.each([
    ['a full device', () => 'parley receive stock --yes > /dev/full', /ENOSPC.*were released/s],
    ['a closed pipe', () => 'parley receive stock --yes | true', /were released/],
    [
      'a partial write',
      () => `ulimit -f 1000; parley receive stock --yes > ${join(createTempDirectory(), 'out')}`,
      /EFBIG/,
    ],
    ['a full device on both streams', () => 'parley receive stock --yes &> /dev/full', /^$/],
  ])('receive releases the lock and counts no failure after %s', async (_, getScript, message) => {
    const { kit, api, begin } = await createShopFixture();
    await begin('order', buildSayMessages('x'.repeat(2_000_000)));
    const { code, output } = await runShell(getScript(), kit.url);
    expect(output).toMatch(message);
    expect(output).not.toMatch(/\n\s+at /);
    expect(code).toBe(1);
    expect(await api.receive('stock', {})).toMatchObject({ attempt: 1, messages: [{ sequence: 1 }] });
  });

  test.each(['queues', 'catalog', 'import test/importer/fixtures/claims.sql', '--help'])(
    '%s fails with one message',
    async (command) => {
      const { code, output } = await runShell(`parley ${command} > /dev/full`, (await createShopFixture()).kit.url);
      expect(output.match(/^error: .*/gm)).toEqual([expect.stringMatching(/standard output.*ENOSPC/)]);
      expect(output).not.toMatch(/\n\s+at /);
      expect(code).toBe(1);
    },
  );

  test('a closed pipe is not an error for a listing', async () => {
    expect(await runShell('parley queues | true', (await createShopFixture()).kit.url)).toEqual({
      code: 0,
      output: '',
    });
  });
});
