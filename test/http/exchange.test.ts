import { expect, onTestFinished, test } from 'vitest';
import { startHost } from '../../src/testing.ts';
import { hasCurl, spawnProcess } from '../../test-support/processes.ts';

test.runIf(hasCurl)("the manual's curl example runs", async () => {
  const host = await startHost();
  onTestFinished(() => host.close());
  const env = { ...process.env, PARLEY: host.url, no_proxy: '127.0.0.1' };
  const { code, output } = await spawnProcess('sh', ['test/http/exchange.sh'], { env }).exited;
  expect(output).not.toContain('urn:parley:problem');
  expect(output).toMatch(/\{"status":"processed"\}.*"body":"shipped"/);
  expect(code).toBe(0);
});
