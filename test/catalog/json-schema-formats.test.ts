import { expect, test } from 'vitest';
import { createBodyValidator, expectResults } from './helpers.ts';

test.each([
  ['duration', ['PT2.5S', 'PT0,5H', 'P1DT1H30S', 'P1.5W'], ['P', 'PT', 'PT.5S', 'PT1.5H30M', 'PT1.5.5S', 'P1W1D']],
  [
    'date-time',
    ['2028-02-29T10:00:00.5+01:00', '2016-12-31t23:59:60z'],
    ['2027-02-29T10:00:00Z', '2027-01-01 10:00:00Z', '2027-01-01T10:00:00+0100', '2027-01-01T10:00:60Z'],
  ],
  ['time', ['10:00:00Z', '00:59:60+01:00'], ['10:00:00', '24:59:60+01:00']],
  ['date-time-local', ['2027-01-01T10:00:00'], ['2027-01-01T10:00:00Z']],
  [
    'email',
    ['a@localhost', '"a b"@example.com', 'a@[10.0.0.1]', 'a@[IPv6:::1]'],
    ['a..b@c.d', 'a@[300.0.0.1]', 'é@c.d'],
  ],
  ['idn-email', ['zoë@bücher.example'], ['zoë']],
  ['hostname', ['r3---a.example.com', 'xn--bcher-kva.example'], ['a_b.example', 'xn--a.example', 'example.com.']],
  ['idn-hostname', ['bücher.example'], ['-bücher.example']],
  ['uri', ['https://a@[::1]:80/b?c#d', 'about:'], ['/a', 'https://example.com:port/', 'https://example.com/é']],
  ['uri-reference', ['', '../a:b', '//host'], ['1:b', '/"a"']],
  ['iri', ['https://example.com/é'], ['/é']],
  ['iri-reference', ['/é'], ['\\é']],
  ['uri-template', ['/a/{b.c}'], ['/a/{b']],
  ['uuid', ['123e4567-e89b-42d3-a456-426614174000'], ['urn:uuid:123e4567-e89b-42d3-a456-426614174000']],
  ['regex', ['^\\p{L}+$'], ['(', '\\a']],
  ['byte', ['AQID\r\nAQI='], ['not base64!\n']],
  ['uint8', [0, 255, 'text'], [-1, 256, 1.5]],
  ['int64', [-1e18], [1e19]],
])('the format %s is asserted', async (format, valid, invalid) => {
  await expectResults({ schema: { format } }, [...valid, null], invalid);
});

test('an integer format compares numbers as they were written', async () => {
  const validate = await createBodyValidator({ schema: { items: { format: 'uint64' } } });
  expect(validate('[18446744073709551615]')).toBe('ok');
  expect(validate('[18446744073709551616]')).toContain(
    'at body/0: it must match format "uint64", which is an integer from 0 to 18446744073709551615',
  );
  expect(validate('[1.00000000000000000001]')).toMatch(/^invalid_body/);
});

test.each([
  [{ format: 'date-time' }, '2027-05-01T19:30:00'],
  [{ format: 'time' }, '19:30:00.25'],
  [{ anyOf: [{ type: 'null' }, { type: 'string', format: 'date-time' }] }, '2027-05-01T19:30:00'],
])('%j names a missing offset, and only when that is the cause', async (schema, body) => {
  const validate = await createBodyValidator({ schema });
  expect(validate(JSON.stringify(body))).toContain('requires a UTC offset');
  expect(validate('"tonight"')).toMatch(/must match format "[\w-]+"\.$/);
});
