import { readFileSync } from 'node:fs';
import * as fc from 'fast-check';
import { beforeAll, describe, expect, test } from 'vitest';
import { applyDocument } from '../../src/catalog/apply.ts';
import type { Catalog } from '../../src/catalog/catalog.ts';
import { resolveCatalog } from '../../src/catalog/resolve.ts';
import { parseYamlCatalog } from '../../src/catalog/yaml.ts';
import { importScripts } from '../../src/importer/import-scripts.ts';
import { formatReport, toJson, toYaml } from '../../src/importer/print.ts';
import { getFixturePath, getImportErrors, importValidScript, matchFindings } from './helpers.ts';

const XS = 'xmlns:xs="http://www.w3.org/2001/XMLSchema"';

describe('a generated script, printed as YAML and applied', () => {
  let catalog: Catalog;
  let notes: string[];
  beforeAll(async () => {
    const result = await importValidScript(readFileSync(getFixturePath('generated.sql'), 'utf8'));
    catalog = await resolveCatalog(
      (await applyDocument(undefined, parseYamlCatalog(toYaml(result.catalog)).value)).stored,
    );
    notes = result.notes;
  });
  const getBookingType = (type) =>
    catalog.contracts.get('//freight.example/Booking').types.get(`//freight.example/${type}`);
  const createValidationCall = (type, body) => () => type.validateBody(JSON.stringify(body));
  const bytes = Buffer.from([0, 255, 254, 60]).toString('base64');

  test('has its service, senders and route', () => {
    const depot = catalog.services.get('freight.example-Depot');
    expect(depot.queue).toBe('DepotQueue');
    expect([...depot.accepts.keys()]).toEqual(['//freight.example/Booking', 'SqlDefault']);
    expect(['Book', 'Label', 'Note'].map((type) => getBookingType(type).sentBy)).toEqual([
      'initiator',
      'target',
      'any',
    ]);
    expect(catalog.routes.get('customs.example-Declare').peers).toEqual(['customs01']);
    expect(notes).toEqual(
      matchFindings(
        [49, 'sends or receives'],
        [56, 'maxReaders: 6'],
        [63, 'TCP://customs01:4022'],
        [65, 'broker.grant'],
      ),
    );
  });

  test('VALID_XML accepts only a body that matches a schema of the collection', () => {
    expect(createValidationCall(getBookingType('Book'), '<Booking xmlns="urn:booking" pallets="33"/>')).not.toThrow();
    expect(
      createValidationCall(getBookingType('Book'), '<Annulée xmlns="urn:booking">2026-05-01</Annulée>'),
    ).not.toThrow();
    expect(createValidationCall(getBookingType('Book'), '<Booking xmlns="urn:booking" pallets="34"/>')).toThrow(
      /maxInclusive/,
    );
    expect(createValidationCall(getBookingType('Book'), '<Other/>')).toThrow(/XSD/);
  });

  test('WELL_FORMED_XML accepts any XML, and EMPTY accepts no body', () => {
    expect(createValidationCall(getBookingType('Note'), '<Other/>')).not.toThrow();
    expect(createValidationCall(getBookingType('Note'), '<Other>')).toThrow(/XML/);
    expect(createValidationCall(getBookingType('Full'), null)).not.toThrow();
    expect(createValidationCall(getBookingType('Full'), 'x')).toThrow(/empty/);
  });

  test('NONE and DEFAULT accept any bytes, or no body', () => {
    const inDefault = catalog.contracts.get('SqlDefault').types.get('SqlDefault');
    const inBooking = catalog.contracts.get('//freight.example/Booking').types.get('SqlDefault');
    expect(inDefault.sentBy).toBe('any');
    for (const type of [getBookingType('Label'), inDefault, inBooking]) {
      expect(type.format).toBe('binary');
      expect(createValidationCall(type, bytes)).not.toThrow();
      expect(createValidationCall(type, null)).not.toThrow();
    }
  });
});

test('ALTER and DROP have the same result as on SQL Server', async () => {
  const { catalog, notes } = await importValidScript(`
    CREATE MESSAGE TYPE M CREATE MESSAGE TYPE Old CREATE XML SCHEMA COLLECTION X AS 'unused'
    CREATE CONTRACT A (M SENT BY ANY) CREATE CONTRACT B (M SENT BY INITIATOR)
    CREATE QUEUE One CREATE QUEUE Two WITH STATUS = OFF, RETENTION = ON, ACTIVATION (PROCEDURE_NAME = p, EXECUTE AS SELF)
    CREATE SERVICE S ON QUEUE One (A) CREATE SERVICE Gone ON QUEUE One
    CREATE ROUTE R WITH SERVICE_NAME = 'Far', ADDRESS = 'TCP://far:4022' CREATE ROUTE R2 WITH ADDRESS = 'TRANSPORT'
    CREATE BROKER PRIORITY P FOR CONVERSATION
    ALTER MESSAGE TYPE M VALIDATION = EMPTY
    ALTER QUEUE Two WITH STATUS = ON, RETENTION = OFF, ACTIVATION (DROP)
    ALTER SERVICE S ON QUEUE Two (ADD CONTRACT B, DROP CONTRACT A)
    ALTER ROUTE r WITH SERVICE_NAME = 'S', ADDRESS = 'local'
    DROP SERVICE Gone DROP QUEUE One DROP CONTRACT A DROP MESSAGE TYPE Old DROP XML SCHEMA COLLECTION X
    DROP ROUTE R2 DROP BROKER PRIORITY P`);
  expect(catalog).toEqual({
    messageTypes: { M: { format: 'empty' } },
    contracts: { B: { M: { sentBy: 'initiator' } } },
    queues: { Two: {} },
    services: { S: { queue: 'Two', contracts: ['B'] } },
  });
  expect(notes).toEqual([]);
});

test('each unsupported feature has a note with its line and without any password', async () => {
  const { catalog, notes } = await importValidScript(`CREATE QUEUE Q WITH STATUS = OFF,
      RETENTION = ON,
      POISON_MESSAGE_HANDLING (STATUS = OFF)
    CREATE CERTIFICATE C ENCRYPTION BY PASSWORD = 'hunter2' WITH SUBJECT = 's'
    CREATE ENDPOINT E AS TCP (LISTENER_PORT = 4022) FOR SERVICE_BROKER (AUTHENTICATION = CERTIFICATE C)
    CREATE REMOTE SERVICE BINDING B TO SERVICE 'Far' WITH USER = u
    CREATE EVENT NOTIFICATION N ON QUEUE Q FOR QUEUE_ACTIVATION TO SERVICE 'S', 'current database'
    CREATE SERVICE S ON QUEUE Q ([http://schemas.microsoft.com/SQL/Notifications/PostEventNotification])
    CREATE BROKER PRIORITY P FOR CONVERSATION SET (CONTRACT_NAME = C, LOCAL_SERVICE_NAME = S, PRIORITY_LEVEL = 2)
    ALTER BROKER PRIORITY P FOR CONVERSATION SET (LOCAL_SERVICE_NAME = ANY, PRIORITY_LEVEL = 9)
    CREATE ROUTE Rest WITH ADDRESS = 'TCP://hub:4022'
    CREATE ROUTE A WITH SERVICE_NAME = 'Far', ADDRESS = 'TCP://a:4022',
      MIRROR_ADDRESS = 'TCP://m:4022'
    CREATE ROUTE B WITH SERVICE_NAME = 'Far', ADDRESS = 'TCP://b:4022'`);
  expect(catalog.queues).toEqual({ Q: { retention: '30d' } });
  expect(catalog.routes).toEqual({ Far: ['a', 'b'] });
  expect(notes).toEqual(
    matchFindings(
      [1, 'parley pause Q'],
      [2, 'retention: 30d'],
      [3, 'maxAttempts'],
      [4, 'certificate'],
      [5, 'endpoint'],
      [6, 'remote service binding'],
      [7, 'event notification'],
      [8, "SQL Server's own"],
      [9, 'Pass `priority: 9` when beginning a conversation on the contract "C".'],
      [11, 'catch-all'],
      [12, 'peer a'],
      [13, 'MIRROR_ADDRESS'],
      [14, 'peer b'],
    ),
  );
  expect(notes.join()).not.toContain('hunter2');
});

test('each missing object has a note, and the catalog can still be applied', async () => {
  const { catalog, notes } =
    await importValidScript(`CREATE MESSAGE TYPE X VALIDATION = VALID_XML WITH SCHEMA COLLECTION Lost
    CREATE CONTRACT C (M SENT BY ANY)
    CREATE SERVICE S ON QUEUE Q
      (C, D)
    CREATE XML SCHEMA COLLECTION Loaded AS @fromFile
    CREATE MESSAGE TYPE Y VALIDATION = VALID_XML WITH SCHEMA COLLECTION Loaded`);
  expect(notes).toEqual(matchFindings([1, '"Lost"'], [2, '"M"'], [3, '"Q"'], [4, '"D"'], [5, 'when the script runs']));
  expect(catalog.messageTypes).toEqual({ X: { format: 'xml' }, Y: { format: 'xml' }, M: { format: 'binary' } });
  expect(catalog.services).toEqual({ S: { queue: 'Q', contracts: ['C'] } });
  await applyDocument(undefined, catalog);
});

test('databases share types and contracts, and keep their own queues and services', async () => {
  const buildDatabaseScript = (
    database,
    validation,
  ) => `USE ${database} CREATE MESSAGE TYPE M VALIDATION = ${validation}
    CREATE CONTRACT C (M SENT BY ANY) CREATE QUEUE Inbox CREATE SERVICE S ON QUEUE inbox (C)\nGO\n`;
  const { catalog, notes, renames } =
    await importValidScript(`${buildDatabaseScript('East', 'NONE')}${buildDatabaseScript('West', 'WELL_FORMED_XML')}
    EXEC('USE East CREATE QUEUE audit.Inbox') CREATE SERVICE T ON QUEUE Inbox
    CREATE ROUTE R WITH SERVICE_NAME = 'T', ADDRESS = 'TCP://west:4022'
    :connect other -U me
    USE East CREATE QUEUE Inbox`);
  expect(catalog).toEqual({
    messageTypes: { M: { format: 'xml', fragment: true } },
    contracts: { C: { M: { sentBy: 'any' } } },
    queues: { 'East.Inbox': {}, 'East.audit.Inbox': {}, 'West.Inbox': {}, 'other.East.Inbox': {} },
    services: {
      'East.S': { queue: 'East.Inbox', contracts: ['C'] },
      'West.S': { queue: 'West.Inbox', contracts: ['C'] },
      T: { queue: 'West.Inbox' },
    },
  });
  expect(renames).toHaveLength(6);
  expect(formatReport({ catalog, renames, notes: [], errors: [] })).toContain(
    'queue "Inbox" in East.audit -> East.audit.Inbox',
  );
  expect(notes).toEqual(matchFindings([4, 'The stricter was kept'], [9, 'its service is in this catalog']));
});

test('a reference in another letter case finds its definition', async () => {
  const { catalog, notes } = await importValidScript(`create message type Ask validation = empty create queue Inbox
    create contract Talk (ASK sent by any) create service S on queue INBOX (talk, [default])`);
  expect(catalog.contracts.Talk).toEqual({ Ask: { sentBy: 'any' } });
  expect(catalog.services.S).toEqual({ queue: 'Inbox', contracts: ['Talk', 'SqlDefault'] });
  expect(notes).toEqual([]);
});

const buildTypeScript = (xsd) =>
  `\nCREATE XML SCHEMA COLLECTION X AS '${xsd}'\nCREATE MESSAGE TYPE M VALIDATION = VALID_XML WITH SCHEMA COLLECTION X`;

test.each([
  [
    'USE A CREATE CONTRACT C (M SENT BY ANY)\nUSE B CREATE CONTRACT C (N SENT BY ANY)',
    'defined differently at a.sql:1',
  ],
  [
    'USE A CREATE MESSAGE TYPE M VALIDATION = EMPTY\nUSE B CREATE MESSAGE TYPE M VALIDATION = WELL_FORMED_XML',
    'Make them agree',
  ],
  ['CREATE MESSAGE TYPE Ab CREATE MESSAGE TYPE AB\nCREATE CONTRACT C (ab SENT BY ANY)', 'could be "Ab" or "AB"'],
  ['CREATE MESSAGE TYPE M\nCREATE CONTRACT C (M SENT BY TARGET)', 'the initiator may send'],
  [buildTypeScript(`<xs:schema ${XS}>`), 'not well-formed'],
  [buildTypeScript('<order/>'), 'must hold <schema>'],
  [buildTypeScript(`<xs:schema ${XS}><xs:element name="a" type="Unknown"/></xs:schema>`), 'Unknown'],
])('%j is an error', async (script, message) => {
  expect(await getImportErrors(script)).toEqual(matchFindings([2, message]));
});

describe('names', () => {
  const quoteIdentifier = (name) => `[${name.replaceAll(']', ']]')}]`;
  const buildServicesScript = (names) =>
    `CREATE QUEUE Q ${names.map((name) => `CREATE SERVICE ${quoteIdentifier(name)} ON QUEUE Q`).join('\n')}`;

  test('a safe name is kept, and names that collide with it get a suffix, in any order', async () => {
    const names = ['//a/b', 'a-b', 'http://a/b', 'Café Zoë', 'parley.x'];
    const { catalog, renames } = await importValidScript(buildServicesScript(names));
    const suffixed = expect.stringMatching(/^a-b-[0-9a-f]{6}$/);
    expect(Object.keys(catalog.services)).toEqual([suffixed, 'a-b', suffixed, 'Cafe-Zoe', 'parley-x']);
    expect((await importValidScript(buildServicesScript(names.toReversed()))).renames).toEqual(renames.toReversed());
  });

  test('arbitrary names stay distinct, round-trip through the output and emit no control characters', async () => {
    const piece = fc.constantFrom(
      ...['a', 'A', '/', '-', ' ', '\n', '\t', ']', "'", '"', ': ', '#', '&a', '注文', '1', 'null', 'no', '<<', '\\'],
      ...['\x1b[2J', '\x9b', '\u202e', '\u2028', '__proto__', 'constructor', 'parley.', 'SqlDefault', 'x'.repeat(70)],
    );
    const name = fc.array(piece, { minLength: 1, maxLength: 3 }).map((pieces) => pieces.join(''));
    const property = fc.property(fc.uniqueArray(name, { minLength: 1, maxLength: 12 }), async (names) => {
      const types = names
        .map(quoteIdentifier)
        .map(
          (identifier) =>
            `CREATE MESSAGE TYPE ${identifier} CREATE CONTRACT ${identifier} (${identifier} SENT BY ANY, [DEFAULT] SENT BY ANY)`,
        );
      const result = await importScripts([
        { file: '\x1b.sql', text: `${buildServicesScript(names)} ${types.join('\n')} CREATE CERTIFICATE c` },
      ]);
      expect(result.errors).toEqual([]);
      const { stored } = await applyDocument(undefined, result.catalog);
      expect([stored.services.length, stored.contracts.length, stored.messageTypes.length - 1]).toEqual(
        Array(3).fill(names.length),
      );
      expect(parseYamlCatalog(toYaml(result.catalog)).value).toEqual(result.catalog);
      expect(JSON.parse(toJson(result.catalog))).toEqual(result.catalog);
      expect(toYaml(result.catalog) + toJson(result.catalog) + formatReport(result)).not.toMatch(
        /[^\P{Cc}\n\t]|\u202e/u,
      );
    });
    await fc.assert(property, { seed: 6, numRuns: 150 });
  });
});
