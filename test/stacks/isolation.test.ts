import { expect, inject, test } from 'vitest';
import { createUrlSigner } from '../../src/http/auth/sigv4.ts';
import { sendRawRequest } from '../../test-support/raw-http.ts';
import { clientConfig } from './brokers.ts';
import { findIsolationViolations } from './isolation.ts';

const { name, url, outputs, endpoint, iamEndpoint: proxyEndpoint } = inject('stacks');
const iamEndpoint = proxyEndpoint ?? endpoint;

/** Only for an emulator that the user has given. On AWS, and behind the stack tests' proxy, the test always runs. */
async function isBareEmulator(): Promise<boolean> {
  if (!endpoint || proxyEndpoint) return false;
  const sign = createUrlSigner(new URL(url), { credentials: { accessKeyId: 'test', secretAccessKey: 'wrong' } });
  return (await sendRawRequest({ access: { url, sign } }, 'GET /admin/catalog')).status === 200;
}

test("one service's role gets 200 on its own paths, and is denied all others", { timeout: 400_000 }, async ({
  skip,
}) => {
  if (await isBareEmulator()) {
    console.log('The isolation test is skipped, since this emulator does not enforce IAM.');
    skip();
  }
  const config = { ...clientConfig, endpoint: iamEndpoint };
  const enforcedUrl = endpoint ? url.replace(endpoint, iamEndpoint) : url;
  expect(await findIsolationViolations(enforcedUrl, config, outputs[`${name}BoxOffice`].OfficeRole)).toEqual([]);
});
