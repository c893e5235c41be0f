import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { describe, expect, test } from 'vitest';
import { importScripts } from '../../src/importer/import-scripts.ts';
import { spawnScript } from '../../test-support/processes.ts';
import { createTempDirectory } from '../../test-support/temp-directory.ts';
import { getImportErrors, importValidScript, matchFindings } from './helpers.ts';

const importFiles = (...texts) => importScripts(texts.map((text, index) => ({ file: `${index + 1}.sql`, text })));

function writeTree(files) {
  const root = createTempDirectory();
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  }
  return root;
}

describe('a directory', () => {
  const runImport = (...paths) => spawnScript('src/cli/main.ts', 'import', ...paths).exited;

  test('is read recursively, in numeric order, without hidden files or other extensions', async () => {
    const root = writeTree({
      '10-alter.SQL': 'ALTER QUEUE Till WITH RETENTION = ON',
      '2-queues.sql/till.sql': 'CREATE QUEUE Till',
      '._10-alter.sql': '\0\x05\x16',
      '.vs/copy.sql': 'CREATE QUEUE Hidden',
      'notes.txt': 'CREATE QUEUE Text',
    });
    const { code, output } = await runImport(root);
    expect(output).toContain('queues:\n  Till:\n    retention: 30d\n');
    expect(output).not.toMatch(/Hidden|Text/);
    expect(code).toBe(0);
  });

  test('omits a file that the command also names, which is read at its own position', async () => {
    const root = writeTree({ 'a.sql': 'CREATE QUEUE Old', 'b.sql': 'DROP QUEUE Old CREATE QUEUE New' });
    const { output } = await runImport(relative('.', join(root, 'b.sql')), root);
    expect(output).toBe('queues:\n  New: {}\n  Old: {}\n');
  });

  test('with no script is an error', async () => {
    const root = writeTree({ 'notes.txt': '' });
    expect(await runImport(root)).toEqual({ code: 1, output: `error: The directory ${root} has no .sql file.\n` });
  });
});

describe('NUL', () => {
  test.each(['\r\n\0\0\0\0', '\0', '\n\x1a\0\0\r\n\0'])('padding %j at the end is ignored', async (padding) => {
    expect((await importValidScript(`CREATE QUEUE Till${padding}`)).queues).toEqual(['Till']);
  });

  test('before more text is an error with its line', async () => {
    expect(await getImportErrors('CREATE QUEUE A\r\rCREATE\0\0 QUEUE B')).toEqual(matchFindings([3, 'NUL']));
  });
});

describe('an object that is created twice keeps its first definition, with a note', () => {
  const buildRouteStatement = (host) => `CREATE ROUTE R WITH SERVICE_NAME = 'Ledger', ADDRESS = 'TCP://${host}:4022'`;
  test.each([
    [buildRouteStatement('a'), buildRouteStatement('b'), { routes: { Ledger: ['a'] } }],
    ['CREATE QUEUE Q WITH RETENTION = ON', 'CREATE QUEUE q', { queues: { Q: { retention: '30d' } } }],
    ['CREATE MESSAGE TYPE M VALIDATION = EMPTY', 'CREATE MESSAGE TYPE M', { messageTypes: { M: { format: 'empty' } } }],
  ])('%s', async (first, second, expected) => {
    const { catalog, notes } = await importValidScript(`${first}\nGO\n${second}`);
    expect(catalog).toMatchObject(expected);
    expect(notes.slice(-1)).toEqual(matchFindings([3, 'already created, differently, at a.sql:1']));
  });
});

describe('a USE from an earlier file', () => {
  const queue = 'CREATE QUEUE dbo.Q WITH RETENTION = ON';
  const service = 'CREATE SERVICE S ON QUEUE dbo.Q';

  test.each([
    ['the queue', ['USE Shop', queue, `USE Depot ${service}`]],
    ['the service', [`USE Shop ${queue}`, 'USE Depot', service]],
    ['both', ['USE Shop', queue, 'USE Depot', service]],
  ])('that applies to %s does not separate a service from its queue', async (_, texts) => {
    const { catalog, notes } = await importFiles(...texts);
    expect(catalog).toEqual({ queues: { Q: { retention: '30d' } }, services: { S: { queue: 'Q' } } });
    expect(notes.at(-1).message).toMatch(/USE at \d\.sql:1 still applied in \d\.sql/);
  });

  test('does not separate a message type from its schema collection', async () => {
    const xsd = '<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema"><xs:element name="a"/></xs:schema>';
    const { catalog } = await importFiles(
      'USE Shop',
      `CREATE XML SCHEMA COLLECTION X AS '${xsd}'`,
      'USE Depot CREATE MESSAGE TYPE M VALIDATION = VALID_XML WITH SCHEMA COLLECTION X',
    );
    expect(catalog.messageTypes.M.schema).toContain('name="a"');
  });

  test('does not select one of several queues', async () => {
    const { catalog, notes } = await importFiles('USE A', queue, 'USE B', queue, 'USE C', service);
    expect(catalog.services.S.queue).toBe('C.Q');
    expect(notes.at(-1).message).toContain('2.sql:1');
  });
});

describe('a note on a missing object asks for a file only if none creates it', () => {
  const service = '\nCREATE SERVICE S ON QUEUE Q';
  const buildLocalRoute = (name) => `\nCREATE ROUTE R WITH SERVICE_NAME = '${name}', ADDRESS = 'LOCAL'`;
  const microsoft = 'http://schemas.microsoft.com/SQL';

  test.each([
    [service, 'Add the file that creates it'],
    [buildLocalRoute('Far'), 'Add the file that creates it'],
    [`USE Shop CREATE QUEUE Q USE Depot${service}`, 'a.sql:1 creates it as Shop.dbo.Q'],
    [`CREATE QUEUE audit.Q${service}`, 'a.sql:1 creates it as audit.Q'],
    [`CREATE QUEUE Q DROP QUEUE Q${service}`, 'a.sql:1 drops it'],
    [`USE A CREATE QUEUE Q DROP DATABASE A${service}`, 'a.sql:1 drops it'],
    [`IF 'a' = 'b' CREATE QUEUE Q${service}`, 'a.sql:1 would create it'],
    [`CREATE SERVICE far ON QUEUE Q CREATE QUEUE Q${buildLocalRoute('Far')}`, 'a.sql:1 creates it as far'],
    ['\nALTER QUEUE Q WITH STATUS = ON\nCREATE QUEUE Q', 'a.sql:3 creates it later'],
    [buildLocalRoute(`${microsoft}/ServiceBroker/ServiceBroker`), "SQL Server's own"],
    [`\nCREATE CONTRACT C ([${microsoft}/Notifications/EventNotification] SENT BY ANY)`, "SQL Server's own"],
    ['\nCREATE SERVICE S ON QUEUE ServiceBrokerQueue', "SQL Server's own"],
    ["\nALTER ROUTE AutoCreatedLocal WITH ADDRESS = 'LOCAL'", "SQL Server's own"],
  ])('%j', async (script, advice) => {
    const note = (await importValidScript(script)).notes.findLast((message) => message.startsWith('2: '));
    expect(note).toContain(advice);
    expect(note.includes('the file that creates it')).toBe(advice.startsWith('Add'));
  });
});
