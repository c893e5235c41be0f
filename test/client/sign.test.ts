import { createHash, createHmac } from 'node:crypto';
import { connect } from 'parley-broker';
import { afterEach, expect, test, vi } from 'vitest';
import { createUrlSigner } from '../../src/http/auth/sigv4.ts';

// Only the signer runs here: no request is sent.
const credentials = { accessKeyId: 'AKIDEXAMPLE', secretAccessKey: 'secret', sessionToken: 'token' };
const gateway = 'https://abc123.execute-api.eu-west-1.amazonaws.com';
const sign = (url, options, body?) =>
  createUrlSigner(url, options)({ method: body ? 'PUT' : 'GET', url, headers: { host: url.host }, body });
afterEach(() => vi.unstubAllEnvs());

test('the signature matches an independent SigV4 computation', async () => {
  const body = '{"state":"é"}';
  const url = new URL(`${gateway}/prod/queues/q/state?group=${encodeURIComponent('a b+/é')}`);
  const { authorization, ...headers } = await sign(url, { credentials }, body);

  const hashSha256 = (text) => createHash('sha256').update(text).digest('hex');
  const computeHmac = (key, text) => createHmac('sha256', key).update(text).digest();
  const names = Object.keys(headers).sort();
  const lines = names.map((name) => `${name}:${headers[name]}\n`).join('');
  const canonical = ['PUT', url.pathname, 'group=a%20b%2B%2F%C3%A9', lines, names.join(';'), hashSha256(body)].join(
    '\n',
  );
  const scope = [headers['x-amz-date'].slice(0, 8), 'eu-west-1', 'execute-api', 'aws4_request'];
  const text = ['AWS4-HMAC-SHA256', headers['x-amz-date'], scope.join('/'), hashSha256(canonical)].join('\n');
  const signature = computeHmac(scope.reduce(computeHmac, 'AWS4secret'), text).toString('hex');

  expect(headers['x-amz-security-token']).toBe('token');
  expect(authorization).toBe(
    `AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE/${scope.join('/')}, SignedHeaders=${names.join(';')}, Signature=${signature}`,
  );
});

test.each(['127.0.0.1:4022', 'localhost', '[::1]'])('%s is unsigned unless credentials are given', (host) => {
  expect(createUrlSigner(new URL(`http://${host}`), {})).toBeUndefined();
  expect(createUrlSigner(new URL(`http://${host}`), { credentials })).toBeTypeOf('function');
});

test.each(['localhost.example.com', '127.0.0.1.example.com', 'notlocalhost'])('%s is not loopback', (host) => {
  expect(() => createUrlSigner(new URL(`http://${host}`), { credentials })).toThrow('unencrypted');
});

test('the region is the option, then the URL’s, then the environment’s', async () => {
  vi.stubEnv('AWS_REGION', 'ap-south-1');
  const getSigningRegion = async (url, region?) =>
    (await sign(new URL(url), { credentials, region })).authorization.split('/')[2];
  expect(await getSigningRegion(gateway, 'us-gov-west-1')).toBe('us-gov-west-1');
  expect(await getSigningRegion(gateway)).toBe('eu-west-1');
  expect(await getSigningRegion('https://broker.example.com')).toBe('ap-south-1');
});

test('a missing URL or region throws an error that names it', () => {
  vi.stubEnv('AWS_REGION', '');
  vi.stubEnv('PARLEY_URL', '');
  expect(() => connect()).toThrow('PARLEY_URL');
  expect(() => createUrlSigner(new URL('https://broker.example.com'), { credentials })).toThrow('region');
});
