import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import * as z from 'zod';
import { catalogOf } from '../../src/catalog/define.ts';
import { loadCatalogFile, readCatalogFile } from '../../src/catalog/file.ts';
import { catalogDocumentSchema } from '../../src/protocol/catalog-document.ts';
import { createTempDirectory } from '../../test-support/temp-directory.ts';
import { boxOffice, inventory } from './files/box-office.ts';
import { getIssuesByPath } from './helpers.ts';

const resolveTestPath = (path) => fileURLToPath(new URL(path, import.meta.url));
const yaml = readFileSync(resolveTestPath('files/catalog.yaml'), 'utf8');
const expectedDocument = parse(yaml);
const json = JSON.stringify(expectedDocument, null, '\t');

function writeTempFile(name, content) {
  const path = join(createTempDirectory(), name);
  writeFileSync(path, content);
  return path;
}
/** Returns the error message for the file, with its directory removed. */
function getLoadError(name, content) {
  const path = writeTempFile(name, content);
  return loadCatalogFile(path).then(JSON.stringify, (error) => error.message.replaceAll(join(dirname(path), '/'), ''));
}

test.each([
  ['a BOM and CRLF', 'c.yaml', `\uFEFF${yaml.replaceAll('\n', '\r\n')}`],
  ['CR alone', 'c.yml', yaml.replaceAll('\n', '\r')],
  ['tabs', 'c.yaml', yaml.replace(/^( {2})+/gm, (indent) => '\t'.repeat(indent.length / 2))],
  ['one stray tab', 'c.yaml', yaml.replace('      sentBy', '\tsentBy')],
  ['UTF-16, as PowerShell writes it', 'c.yaml', Buffer.from(`\uFEFF${yaml}`, 'utf16le')],
  ['tabs and spaces', 'c.yaml', yaml.replace(/^ {4}/gm, '\t')],
  [
    'any case',
    'c.yaml',
    yaml.replace(/contracts|sentBy|initiator|existing|from|empty|cron/g, (word) => word.toUpperCase()),
  ],
  ['snake case', 'c.yaml', yaml.replaceAll('sentBy', 'sent_by').replace('targetGroups', 'target-groups')],
  ['comments and an empty section', 'c.yaml', `# Ours\n---\n${yaml}\nmessageTypes:\n  # none yet\n`],
  [
    'anchors',
    'c.yaml',
    yaml.replace('{ sentBy: target }', '&t { SentBy: Target }').replace('sentBy: target,', '<<: *t,'),
  ],
  ['JSON', 'c.json', `\uFEFF${json}`],
  [
    'JSON with comments',
    'c.JSON',
    `// Ours\n${json.replace('"queues": {', '"queues": { /* two\nlines */').replace(/\n}$/, ',\n}')}`,
  ],
])('a file with %s loads as the same document', async (_, name, content) => {
  expect(await loadCatalogFile(writeTempFile(name, content))).toEqual(expectedDocument);
});

test('names keep their spelling, even where they look like keywords or numbers', async () => {
  const file = writeTempFile('n.yaml', 'queues:\n  Shards: {}\n  007: {}\n  1.10: null\n');
  expect(await loadCatalogFile(file)).toEqual({ queues: { Shards: {}, '007': {}, '1.10': null } });
});

test.each([
  ['services:\n  A: {}\n  B:\n', /^c.yaml:3: services.B: nothing follows this name/],
  ['services:\n  A: {}\n  A: {}\n', /^c.yaml:3: services.A: "A" is given twice/],
  ['queues: {}\nQueues: {}\n', /^c.yaml:2: queues: "queues" is given twice/],
  [
    'queues:\n  q:\n    shard: 2\n    onPoison: drop\n',
    /^c.yaml:3: queues.q.shard: .*"shards".*\nc.yaml:4: queues.q.onPoison/,
  ],
  ['queues:\n  q:\n    activation:\n      schedule:\n        cron: */5\n', /^c.yaml:5: .*needs quotes/],
  ['queues:\n  a: {}\n b: {}\n', /^c.yaml:3: /],
  ['queues:\n  q: !Ref Queue\n', /^c.yaml:2: .*!Ref/],
  ['queues: {}\n---\nservices: {}\n', /^c.yaml:2: .*one document/],
  ['queues:\n    shards:\n        maxAttempts: 1\n\tonPoison: end', /^c.yaml:4: tabs and spaces are mixed/],
  ['services:\n  A: &a\n    contracts: [*a]\n', /^c.yaml:1: its aliases cannot be expanded/],
  ['contracts:\n  __proto__: {}\n', /^c.yaml:2: .*cannot be a name/],
  ['queues:\n  a: {}\n  b:\u00a0{}\n  c: {}\n', /^c.yaml:3: a no-break space/],
  ['# nothing\n', /^c.yaml:1: the file is empty/],
  [Buffer.from('queues: {}\n# café', 'latin1'), /^c.yaml:2: this is not UTF-8/],
  [Buffer.from('queues: {}', 'utf16le'), /^c.yaml:1: this is not UTF-8/],
])('a validation error has its file and line (%#)', async (content, expected) => {
  expect(await getLoadError('c.yaml', content)).toMatch(expected);
});

test('locate returns the line of an issue that applyDocument reports', async () => {
  const file = writeTempFile(
    'a.yaml',
    yaml.replace('from: [BoxOffice]', 'FROM: [BoxOfice]').replace('minimum', 'minimun'),
  );
  const { document, locate } = await readCatalogFile(file);
  expect(Object.keys(await getIssuesByPath(document)).map(locate)).toEqual([`${file}:5`, `${file}:25`]);
  expect(['services.BoxOffice.queue', 'unheard.of[1].'].map(locate)).toEqual([`${file}:27`, `${file}:1`]);
});

describe('a code file', () => {
  test('the exported services and contracts form the catalog', async () => {
    expect(await loadCatalogFile(resolveTestPath('files/box-office.ts'))).toEqual(catalogOf([inventory, boxOffice]));
  });

  test.each([
    ['default.ts', 'const n: number = 2; export default { queues: { q: { shards: n } } };'],
    ['named.mts', 'export const catalog = { queues: { q: { shards: 2 } } };'],
    ['common.cjs', 'module.exports = { queues: { q: { shards: 2 } } };'],
  ])('an exported document is the catalog: %s', async (name, content) => {
    expect(await loadCatalogFile(writeTempFile(name, content))).toEqual({ queues: { q: { shards: 2 } } });
  });

  test('an error names the file', async () => {
    expect(await getLoadError('none.ts', 'export const a = 1;')).toMatch(/^none.ts: it exports no service/);
    expect(await getLoadError('bad.ts', '\nexport const = 1;')).toMatch(/bad.ts:2/);
    await expect(loadCatalogFile('missing.yaml')).rejects.toThrow('missing.yaml: there is no such file');
  });
});

test('the JSON Schema for editors is current (`vitest -u` rewrites it)', async () => {
  const schema = { title: 'Parley catalog', ...z.toJSONSchema(catalogDocumentSchema, { io: 'input' }) };
  const formatted = execFileSync('npx', ['biome', 'format', '--stdin-file-path=schema.json'], {
    input: JSON.stringify(schema),
    encoding: 'utf8',
  });
  await expect(formatted).toMatchFileSnapshot('../../docs/catalog.schema.json');
  const validate = new Ajv2020({ allowUnionTypes: true }).compile(schema);
  expect([validate(expectedDocument), validate({ queues: { q: { shard: 1 } } })]).toEqual([true, false]);
});
