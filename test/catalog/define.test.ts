import { spawnSync } from 'node:child_process';
import { build } from 'esbuild';
import { expect, test } from 'vitest';
import * as z from 'zod';
import { catalogOf, contract, DEFAULT, service } from '../../src/catalog/define.ts';
import { boxOffice, inventory, restock } from './files/box-office.ts';
import { applyDocuments, captureOutcome, getIssuesByPath } from './helpers.ts';

test('catalogOf includes the contracts, shared types and queues of each service', async () => {
  const document = catalogOf([inventory, boxOffice]);
  expect(document.services).toEqual({
    Inventory: { contracts: ['Restock', { name: 'Report', from: ['BoxOffice'], queue: 'nightly' }] },
    BoxOffice: {},
  });
  expect(document.queues).toEqual({
    Inventory: { targetGroups: 'existing' },
    nightly: { retention: '7d' },
    BoxOffice: {},
  });
  expect(document.contracts.Report).toEqual({
    Sales: { sentBy: 'initiator', format: 'text' },
    Receipt: { sentBy: 'any' },
  });

  const { contracts } = (await applyDocuments(document)).catalog;
  const validate = (name, type, body) => captureOutcome(() => contracts.get(name).types.get(type).validateBody(body));
  expect(validate('Restock', 'RequestSeats', '{"addedLater":true}')).toBe('ok');
  expect(validate('Restock', 'RequestSeats', '{"seats":0}')).toContain('"minimum"');
  expect(validate('Restock', 'SoldOut', '{}')).toContain('empty');
  expect(validate('Report', 'Receipt', '{}')).toContain('"required"');
});

test('definitions are plain data, and DEFAULT is not added to the document', async () => {
  const plain = contract('Plain', { T: { sentBy: 'any', body: { type: 'integer' } } });
  const document = catalogOf([structuredClone(service('Echo', { accepts: [DEFAULT, plain], queue: 'shared' }))]);
  expect(document.contracts).toEqual({ Plain: { T: { sentBy: 'any', format: 'json', schema: { type: 'integer' } } } });
  expect([...(await applyDocuments(document)).catalog.services.get('Echo').accepts.keys()]).toEqual([
    'DEFAULT',
    'Plain',
  ]);
});

test('the options of services that share a queue are merged', () => {
  const createService = (name, options) => service(name, { queue: 'q', ...options });
  expect(catalogOf([createService('A', { shards: 8 }), createService('B', { maxAttempts: 2 })]).queues).toEqual({
    q: { shards: 8, maxAttempts: 2 },
  });
  expect(() => catalogOf([createService('A', { shards: 8 }), createService('B', { shards: 2 })])).toThrow(
    'queues.q.shards: is defined twice',
  );
});

test('a validation error names its path', async () => {
  const buildCatalog = (spec) => catalogOf([contract('Restock', { T: { sentBy: 'any', ...spec } })]);
  expect(() => buildCatalog({ body: z.date() })).toThrow(/contracts.Restock.T.body: it does not convert/);
  expect(() => buildCatalog({ body: { '~standard': { vendor: 'old' } } })).toThrow(/this old schema does not convert/);
  expect(() => buildCatalog({ schema: {} })).toThrow(/as `body`/);
  expect(() => catalogOf([restock, contract('Restock', { T: { sentBy: 'any' } })])).toThrow(/defined twice/);
  expect(() => catalogOf([inventory, undefined])).toThrow(/\[1\]: is not a value made by service/);
  expect(() => service('S', { accepts: ['Restock'] })).toThrow(
    /services.S.accepts\[0\]: is not a value made by contract/,
  );
  expect(await getIssuesByPath(buildCatalog({ expireAfter: 5 }))).toEqual({
    'contracts.Restock.T.expireAfter': expect.stringContaining('Did you mean "expiresAfter"?'),
  });
});

test('a contract types both ends', () => {
  const { stdout, status } = spawnSync('npx', ['tsc', '-p', 'test/catalog/files'], { encoding: 'utf8' });
  expect([stdout, status]).toEqual(['', 0]);
});

test.each([
  ['define.ts', ['fastest-levenshtein']],
  ['resolve.ts', ['fastest-levenshtein']],
])('importing %s loads no validator', async (file, packages) => {
  const options = { bundle: true, write: false, metafile: true, packages: 'external', platform: 'node', format: 'esm' };
  const { inputs } = (await build({ entryPoints: [`src/catalog/${file}`], ...options })).metafile;
  const listStaticImports = (path) =>
    inputs[path]?.imports
      .filter(({ kind }) => kind === 'import-statement')
      .flatMap((imported) => listStaticImports(imported.path)) ?? [path];
  expect([...new Set(listStaticImports(`src/catalog/${file}`))].filter((name) => !name.startsWith('node:'))).toEqual(
    packages,
  );
});
