import { execFileSync } from 'node:child_process';
import { mkdtempDisposableSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { buildBundle } from '../../infra/functions/bundle.ts';
import { createTempDirectory } from '../../test-support/temp-directory.ts';
import { applyDocuments, buildTypeDocument, getSchemaIssue } from './helpers.ts';

// All cases share one bundle, so it cannot be in a directory that is removed after each test.
const sharedDirectory = mkdtempDisposableSync(join(tmpdir(), 'parley-validators-'));
const bundleDirectory = join(sharedDirectory.path, 'bundle');
beforeAll(() => void buildBundle('./src/catalog/resolve.ts', bundleDirectory));
afterAll(() => sharedDirectory.remove());

const SCRIPT = `
  import { registerHooks } from 'node:module';
  const [entryUrl, stored, body] = process.argv.slice(1);
  const urls = [];
  registerHooks({ load: (url, context, nextLoad) => (urls.push(url), nextLoad(url, context)) });
  const catalog = await (await import(entryUrl)).resolveCatalog(JSON.parse(stored));
  try {
    catalog.contracts.get('C').types.get('T').validateBody(body);
  } catch ({ message }) {
    console.log(JSON.stringify({ message, urls }));
  }`;

test.each([
  [{ format: 'email', pattern: '@' }, '"a"', 'pattern', ['patterns']],
  [{ allOf: [{ properties: { a: true } }], unevaluatedProperties: false }, '{"b":1}', 'unevaluatedProperties', []],
  [{ $defs: { a: { $dynamicAnchor: 'a', type: 'null' } }, $dynamicRef: '#a' }, '1', 'type', []],
  [{ format: 'idn-hostname' }, '"-é"', 'format', ['formats']],
  [{ contains: { type: 'null' }, unevaluatedItems: false }, '[null,1]', 'unevaluatedItems', ['evaluator']],
])('a Lambda bundle loads only the libraries that %j needs', async (schema, body, keyword, expected) => {
  const { stored } = await applyDocuments(buildTypeDocument({ schema }));
  const entryUrl = pathToFileURL(join(bundleDirectory, 'index.mjs')).href;
  const args = ['--input-type=module', '--eval', SCRIPT, entryUrl, JSON.stringify(stored), body];
  const { message, urls } = JSON.parse(execFileSync(process.execPath, args, { encoding: 'utf8' }));
  expect(message).toContain(`violates the keyword "${keyword}"`);
  const code = urls.filter((url) => url.startsWith('file:')).map((url) => readFileSync(new URL(url), 'utf8'));
  const markers = { patterns: 'error parsing regexp', formats: 'IdnaBidiError', evaluator: 'json-schema.org/keyword/' };
  expect(Object.keys(markers).filter((name) => code.some((text) => text.includes(markers[name])))).toEqual(expected);
});

test('no reference is fetched or read from disk', async () => {
  const fetchMock = vi.spyOn(globalThis, 'fetch').mockResolvedValue(Response.json({}));
  onTestFinished(() => fetchMock.mockRestore());
  const path = join(createTempDirectory(), 'order.schema.json');
  writeFileSync(path, '{"$schema":"https://json-schema.org/draft/2020-12/schema"}');
  for (const uri of ['https://schemas.invalid/order.json', pathToFileURL(path).href]) {
    for (const keyword of ['$ref', '$dynamicRef', '$schema']) {
      const schema = { [keyword]: uri, unevaluatedItems: false };
      expect(await getSchemaIssue({ schema })).toMatch(/no file or URL is ever read|must name one of/);
    }
  }
  expect(fetchMock).not.toHaveBeenCalled();
});
