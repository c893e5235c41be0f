import { readFileSync } from 'node:fs';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { applyDocument, toDocument } from '../../src/catalog/apply.ts';
import { resolveCatalog } from '../../src/catalog/resolve.ts';
import { applyDocuments, buildTypeDocument, captureOutcome, getIssuesByPath, PROPERTY_OPTIONS } from './helpers.ts';

const boxOfficeDocument = parse(readFileSync(new URL('files/catalog.yaml', import.meta.url), 'utf8'));
const getIssuePaths = async (...documents) => Object.keys(await getIssuesByPath(...documents)).sort();

test('before any apply there is only the DEFAULT contract', async () => {
  const catalog = await resolveCatalog(undefined);
  expect([catalog.version, ...catalog.contracts.keys(), ...catalog.services.keys()]).toEqual([0, 'DEFAULT']);
  expect(catalog.contracts.get('DEFAULT').types.get('DEFAULT')).toMatchObject({ sentBy: 'any', format: 'json' });
});

test('resolveCatalog resolves names and fills in defaults', async () => {
  const { catalog, activations } = await applyDocuments(boxOfficeDocument);
  const types = catalog.contracts.get('Restock').types;
  expect(types.get('RequestSeats')).toMatchObject({ isReply: false, replyWithinMs: 30_000, expiresAfterMs: 600_000 });
  expect(types.get('SoldOut')).toMatchObject({ isReply: true, format: 'empty', replies: [] });
  expect(catalog.services.get('Inventory').queues).toEqual(['inventory', 'nightly']);
  expect(Object.fromEntries(catalog.services.get('Inventory').accepts)).toEqual({
    Restock: { queue: 'inventory' },
    Report: { queue: 'nightly', from: ['BoxOffice'] },
  });
  const defaults = { targetGroups: 'none', maxAttempts: 10, onPoison: 'quarantine', shards: 4 };
  expect(catalog.queues.get('BoxOffice')).toEqual({ name: 'BoxOffice', ...defaults });
  expect(catalog.peers.get('west')).toMatchObject({ collect: false, drain: false });
  expect([...activations]).toMatchObject([['nightly', { target: 'settle', mode: 'push', maxReaders: 1 }]]);
});

test('a catalog stored by the first release still loads, and a later format is rejected', async () => {
  const stored = JSON.parse(readFileSync(new URL('files/stored-format-1.json', import.meta.url), 'utf8'));
  expect((await resolveCatalog(stored)).contracts.get('Report').types.get('Sales').retiredIn).toBe(2);
  expect((await applyDocument(stored, { services: boxOfficeDocument.services })).changes).toEqual([]);
  await expect(resolveCatalog({ ...stored, format: 2 })).rejects.toThrow(/later release/);
  await expect(applyDocument({ ...stored, format: 2 }, {})).rejects.toThrow(/later release/);
});

describe('merging', () => {
  test('only the named definitions change, and each change is listed', async () => {
    const { changes, catalog } = await applyDocuments(boxOfficeDocument, {
      contracts: { Report: { Takings: { sentBy: 'initiator' } } },
      queues: { inventory: { maxAttempts: 3 }, neverWas: null },
      services: { Kiosk: {} },
      routes: { Payments: null },
    });
    expect(changes.map(({ change, path }) => `${change} ${path}`)).toEqual([
      'added contracts.Report.Takings',
      'retired contracts.Report.Sales',
      'changed queues.inventory',
      'added queues.Kiosk',
      'added services.Kiosk',
      'retired routes.Payments',
    ]);
    expect(catalog.contracts.get('Report').types.get('Sales').retiredIn).toBe(2);
    expect(catalog.contracts.get('Restock').retiredIn).toBeUndefined();
  });

  test('a retired definition keeps its retiredIn version, and can be added again', async () => {
    const retirement = { services: { Inventory: null }, contracts: { Restock: null } };
    const retired = await applyDocuments(boxOfficeDocument, retirement, { ...retirement, queues: { other: {} } });
    expect(retired.catalog).toMatchObject({ version: 3 });
    expect(retired.catalog.contracts.get('Restock').retiredIn).toBe(2);
    expect(toDocument(retired.stored).services).toEqual({ BoxOffice: {} });
    expect(toDocument((await applyDocuments(boxOfficeDocument, retirement, boxOfficeDocument)).stored)).toEqual(
      toDocument((await applyDocuments(boxOfficeDocument)).stored),
    );
  });

  test('a retired reply stays a reply to its request, and a retired request lets its live replies be sent alone', async () => {
    const { RequestSeats, SeatsGranted } = boxOfficeDocument.contracts.Restock;
    const getTypesAfterApply = async (Restock) =>
      (await applyDocuments(boxOfficeDocument, { contracts: { Restock } })).catalog.contracts.get('Restock').types;
    const withOneReply = await getTypesAfterApply({
      RequestSeats: { ...RequestSeats, replies: ['SeatsGranted'] },
      SeatsGranted,
    });
    expect(withOneReply.get('RequestSeats')).toMatchObject({
      replies: ['SeatsGranted'],
      formerReplies: [{ name: 'SoldOut', droppedIn: 2 }],
    });
    expect(withOneReply.get('SoldOut')).toMatchObject({ isReply: true, retiredIn: 2 });
    const withoutRequest = await getTypesAfterApply({ Hello: { sentBy: 'initiator' }, SeatsGranted });
    expect([withoutRequest.get('SeatsGranted').isReply, withoutRequest.get('SoldOut').isReply]).toEqual([false, true]);
  });

  test('services and routes keep their former queues and peers, for open conversations', async () => {
    const { catalog } = await applyDocuments(boxOfficeDocument, {
      services: { Inventory: {} },
      peers: { east: {}, west: null },
      routes: { Payments: ['east'] },
    });
    expect(catalog.services.get('Inventory').queues).toEqual(['inventory', 'nightly', 'Inventory']);
    expect(catalog.routes.get('Payments')).toMatchObject({ peers: ['east'], formerPeers: ['west', 'east'] });
  });

  test.each([
    [[{ shards: 16 }, {}], 16],
    [[{ shards: 16 }, { shards: 8 }], 16],
    [[{}, { shards: 1 }], 4],
    [[{ shards: 1 }, {}], 1],
    [[{ shards: 16 }, null, {}], 16],
    [[{ shards: 2 }, { shards: 8 }], 8],
  ])('shards never shrink: %j', async (steps, shards) => {
    const { catalog } = await applyDocuments(...steps.map((queue) => ({ queues: { q: queue } })));
    expect(catalog.queues.get('q').shards).toBe(shards);
  });

  test('a shared type applies to every contract type that has no format or schema', async () => {
    const shared = { messageTypes: { T: { schema: { type: 'integer' } } } };
    const { catalog } = await applyDocuments(shared, buildTypeDocument({}), {
      contracts: { Own: { T: { sentBy: 'any', format: 'json' } } },
    });
    const validate = (contract) =>
      captureOutcome(() => catalog.contracts.get(contract).types.get('T').validateBody('"x"'));
    expect([validate('C'), validate('Own')]).toEqual([expect.stringMatching(/^invalid_body/), 'ok']);
    expect(await getIssuePaths(shared, buildTypeDocument({}), { messageTypes: { T: null } })).toEqual([
      'contracts.C.T',
    ]);
  });

  test('a format cannot change directly, after retirement or through a shared type', async () => {
    const text = buildTypeDocument({ format: 'text' });
    expect(await getIssuesByPath(buildTypeDocument({}), text)).toEqual({
      'contracts.C.T.format': expect.stringContaining('from json to text'),
    });
    expect(await getIssuePaths(buildTypeDocument({}), { contracts: { C: null } }, text)).toEqual([
      'contracts.C.T.format',
    ]);
    expect(await getIssuePaths(buildTypeDocument({}), { messageTypes: { T: { format: 'xml' } } })).toEqual([
      'messageTypes.T.format',
    ]);
  });
});

describe('validation errors', () => {
  test('all are reported at once with their paths, and a malformed definition causes no further errors', async () => {
    const issues = await getIssuesByPath(boxOfficeDocument, {
      contracts: { Ask: { Q: { sentBy: 'initiator', replies: ['Answr', 'Q'] }, Answer: { sentBy: 'target' } } },
      queues: { slow: { onPoison: 'quarantene', retention: '5M', maxAttemps: 1 } },
      services: {
        A: { queue: 'slow', contracts: ['Restok', { name: 'Report', from: ['boxoffice'], queue: 'nightli' }] },
        B: { contracts: [{ name: 'Report', from: 'A' }, 7] },
        'no/slash': {},
      },
      routes: { Inventory: ['wets'] },
      service: {},
    });
    const containing = (substring) => expect.stringContaining(substring);
    expect(issues).toEqual({
      'contracts.Ask': containing('initiator may send'),
      'contracts.Ask.Q.replies[0]': containing('Did you mean "Answer"?'),
      'contracts.Ask.Q.replies[1]': containing('cannot be a reply'),
      'queues.slow.onPoison': containing('Did you mean "quarantine"?'),
      'queues.slow.retention': containing('a duration is'),
      'queues.slow.maxAttemps': containing('Did you mean "maxAttempts"?'),
      'services.A.contracts[0]': containing('Did you mean "Restock"?'),
      'services.A.contracts[1].from[0]': containing('Did you mean "BoxOffice"?'),
      'services.A.contracts[1].queue': containing('Did you mean "nightly"?'),
      'services.B.contracts[0].from': 'it must be a list',
      'services.B.contracts[1]': containing('name of a contract'),
      'services.no/slash': containing('cannot be a name'),
      'routes.Inventory': containing('also a service here'),
      'routes.Inventory[0]': containing('Did you mean "west"?'),
      service: containing('Did you mean "services"?'),
    });
  });

  test.each([
    [{ contracts: { Restock: null } }, 'services.Inventory.contracts[0]'],
    [{ queues: { BoxOffice: null } }, 'services.BoxOffice'],
    [{ services: { BoxOffice: null } }, 'services.Inventory.contracts[1].from[0]'],
    [{ peers: { west: null } }, 'routes.Payments[0]'],
    [{ services: { Payments: {} } }, 'routes.Payments'],
    [{ services: { A: { contracts: ['Report', 'Report'] } } }, 'services.A.contracts[1]'],
    [{ queues: { 'parley.own': {} } }, 'queues.parley.own'],
    [{ contracts: { C: { 'parley.End': { sentBy: 'any' } } } }, 'contracts.C.parley.End'],
    [{ contracts: { DEFAULT: null } }, 'contracts.DEFAULT'],
    [{ contracts: { C: { DEFAULT: { sentBy: 'any', format: 'text' } } } }, 'contracts.C.DEFAULT'],
    [{ contracts: { C: { T: {} } } }, 'contracts.C.T.sentBy'],
    [buildTypeDocument({ replyWithin: 5 }), 'contracts.C.T.replyWithin'],
    [buildTypeDocument({ format: 'binary', schema: {} }), 'contracts.C.T.schema'],
    [
      { queues: { q: { activation: { target: 'f', schedule: { cron: 'daily' } } } } },
      'queues.q.activation.schedule.cron',
    ],
    [{ peers: { p: { collect: true } } }, 'peers.p.url'],
    [{ peers: { p: { url: 'http://127.0.0.1.example.com' } } }, 'peers.p.url'],
    [{ peers: { p: { url: 'https://me:pw@example.com' } } }, 'peers.p.url'],
    [JSON.parse('{"contracts":{"__proto__":{"T":{"sentBy":"any"}}}}'), 'contracts.__proto__'],
    [{ services: [] }, 'services'],
    [null, ''],
  ])('%j is rejected at %j', async (document, path) =>
    expect(await getIssuePaths(boxOfficeDocument, document)).toEqual([path]),
  );

  test('HTTP is accepted on loopback, and Object.prototype keys are valid names', async () => {
    const { catalog } = await applyDocuments({
      contracts: { constructor: { toString: { sentBy: 'any' } } },
      services: { valueOf: { contracts: ['constructor', 'DEFAULT'] } },
      peers: { a: { url: 'http://127.0.0.1:4000' }, b: { url: 'http://localhost' }, c: { url: 'http://[::1]:1' } },
    });
    expect([...catalog.services.get('valueOf').accepts.keys()]).toEqual(['constructor', 'DEFAULT']);
    expect(await getIssuePaths({ services: { A: { queue: 'constructor' } } })).toEqual(['services.A.queue']);
  });
});

test('for any sequence of documents, applying is idempotent, nothing is deleted, and live names resolve', async () => {
  const name = fc.constantFrom('a', 'b', 'constructor');
  const createSectionArbitrary = (value) =>
    fc.dictionary(name, fc.option(value, { freq: 4 }), { maxKeys: 2, noNullPrototype: true });
  const createPartialRecord = (fields) => fc.record(fields, { requiredKeys: [] });
  const format = fc.constantFrom('json', 'json', 'json', 'text');
  const document = createPartialRecord({
    messageTypes: createSectionArbitrary(createPartialRecord({ format })),
    contracts: createSectionArbitrary(
      createSectionArbitrary(
        fc.record({ sentBy: fc.constantFrom('any', 'initiator'), format }, { requiredKeys: ['sentBy'] }),
      ),
    ),
    queues: createSectionArbitrary(createPartialRecord({ shards: fc.integer({ min: 1, max: 8 }) })),
    services: createSectionArbitrary(
      createPartialRecord({ queue: name, contracts: fc.uniqueArray(name, { maxLength: 1 }) }),
    ),
    peers: createSectionArbitrary(fc.constant({})),
    routes: createSectionArbitrary(fc.array(name, { minLength: 1, maxLength: 1 })),
  });
  let changedCount = 0;
  await fc.assert(
    fc.property(fc.array(document, { minLength: 15, maxLength: 15 }), async (documents) => {
      let stored = (await applyDocument(undefined, {})).stored;
      for (const input of documents) {
        const [snapshot, before] = [structuredClone(stored), await resolveCatalog(stored)];
        const applied = await applyDocument(stored, input).catch(
          (error) => expect(error.code).toBe('invalid_catalog') && null,
        );
        expect(stored).toEqual(snapshot);
        if (!applied?.stored) continue;
        stored = applied.stored;
        changedCount += Math.sign(applied.changes.length);
        expect(stored.version).toBe(before.version + Math.sign(applied.changes.length));
        for (const repeatedInput of [input, toDocument(stored)]) {
          expect(await applyDocument(stored, repeatedInput)).toMatchObject({ stored, changes: [] });
        }
        const after = await resolveCatalog(stored);
        for (const section of ['contracts', 'services', 'queues', 'peers', 'routes']) {
          expect([...after[section].keys()]).toEqual(expect.arrayContaining([...before[section].keys()]));
        }
        for (const queue of before.queues.values())
          expect(after.queues.get(queue.name).shards).toBeGreaterThanOrEqual(queue.shards);
        for (const { name, types } of before.contracts.values()) {
          for (const type of types.values())
            expect(after.contracts.get(name).types.get(type.name).format).toBe(type.format);
        }
        await applyDocument(undefined, toDocument(stored));
      }
    }),
    { ...PROPERTY_OPTIONS, numRuns: 100 },
  );
  expect(changedCount).toBeGreaterThan(150);
});
