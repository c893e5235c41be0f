import { describe, expect, test } from 'vitest';
import { importScripts } from '../../src/importer/import-scripts.ts';
import { getImportErrors, importValidScript, matchFindings } from './helpers.ts';

describe('each equivalent script creates only the queue Q', () => {
  test.each([
    'create queue Q',
    'CREATE QUEUE [dbo].[Q];',
    'CREATE QUEUE "Q" ON "default"',
    'CREATE\r\n\tQUEUE Sales..Q ON [DEFAULT]\r\ngo 2 -- twice\r\n',
    'CREATE QUEUE Q -- old Mac\rGO\rPRINT 1\x1a',
    "/* a /* CREATE QUEUE A */ it's\nGO\n:setvar x\nCREATE QUEUE B */ CREATE /**/ QUEUE Q -- CREATE QUEUE C",
    "PRINT 'Create queue A\nGO\n/*' CREATE QUEUE Q PRINT '*/'",
    'CREATE QUEUE Q WITH STATUS = ON RETENTION = OFF POISON_MESSAGE_HANDLING (STATUS = ON)',
    'CREATE QUEUE Q ALTER QUEUE q REBUILD WITH (MAXDOP = 2) ALTER QUEUE Q REORGANIZE ALTER QUEUE Q MOVE TO [Fast]',
    'CREATE QUEUE A CREATE QUEUE Q DROP QUEUE dbo.a DROP QUEUE Never',
    'CREATE QUEUE Q\nGO\nCREATE QUEUE Q',
    'CREATE QUEUE Q done: RETURN',
    'CREATE QUEUE Q RETURN DROP QUEUE Q',
    'GRANT CREATE QUEUE, CREATE SERVICE TO app DENY CREATE ROUTE TO guest REVOKE CREATE CONTRACT FROM x CREATE QUEUE Q',
    'ALTER SERVICE MASTER KEY REGENERATE CREATE XML INDEX i ON t(c) CREATE QUEUE Q',
    'DROP TABLE IF EXISTS t CREATE QUEUE Q',
    'BEGIN TRAN BEGIN DIALOG @h FROM SERVICE a TO SERVICE @b END CONVERSATION @h CREATE QUEUE Q COMMIT',
    'BEGIN TRY CREATE QUEUE Q END TRY BEGIN CATCH DROP QUEUE Q END CATCH',
    "IF NOT EXISTS (SELECT 1 FROM sys.service_queues q WITH (NOLOCK) WHERE q.[name] = N'Q') BEGIN CREATE QUEUE Q END",
    "IF OBJECT_ID(N'[dbo].[Q]') IS NULL CREATE QUEUE Q",
    "IF OBJECT_ID('Q', 'SQ') IS NOT NULL ALTER QUEUE Q WITH RETENTION = ON; ELSE CREATE QUEUE Q;",
    "CREATE QUEUE Q IF NOT EXISTS (SELECT * FROM sys.service_queues WHERE name = 'q') CREATE QUEUE Q WITH STATUS = OFF",
    "IF EXISTS (SELECT * FROM sys.services WHERE name = 'S') THROW 50000, 'no', 1 CREATE QUEUE Q",
    "IF 1 = 0 BEGIN SELECT CASE WHEN 1 = 1 THEN 2 ELSE 3 END END ELSE IF 'a' <> 'b' OR @x = 1 CREATE QUEUE Q",
    'IF 1 = 0 UPDATE t SET a = 1 ELSE CREATE QUEUE Q',
    "EXEC('CREATE QUEUE Q')",
    "EXECUTE (N'EXEC(''CREATE ' + 'QUEUE Q'')')",
    "sp_executesql N'CREATE QUEUE Q'",
    "EXEC @rc = master..sp_executesql @stmt = N'CREATE QUEUE Q', N'@a int', 1",
    "DECLARE @n sysname = 'Q', @s nvarchar(max) SET @s = 'CREATE' + CHAR(10) SET @S += 'QUEUE ' + QUOTENAME(@n) EXEC(@s)",
    "DECLARE @s varchar(99) SELECT @s = REPLACE(CONCAT('CREATE QUEUE ', '<n>'), '<n>', CAST('Q' AS varchar)) EXEC sp_executesql @s",
    "EXEC('SELECT ''' + @unknown) CREATE QUEUE Q",
    ':setvar Name Q\nCREATE QUEUE $(name)',
    ':SETVAR Name "dbo.Q" -- which\nCREATE QUEUE $(Name) SELECT $(Unset)',
    ":setvar N A\n:setvar N Q\nEXEC('CREATE QUEUE [$(N)]')",
  ])('%j', async (script) => {
    const { catalog, notes } = await importValidScript(script);
    expect(catalog).toEqual({ queues: { Q: {} } });
    expect(notes).toEqual([]);
  });
});

test('-v gives a variable its value, and a :setvar that overrides it is reported', async () => {
  const { queues, notes } = await importValidScript('CREATE QUEUE $(Env)A\n:setvar Env dev\nCREATE QUEUE $(Env)B', {
    env: 'prod',
  });
  expect(queues).toEqual(['prodA', 'devB']);
  expect(notes).toEqual(matchFindings([2, 'overrides -v Env']));
});

test('a variable chooses between branches', async () => {
  const script = "IF '$(Env)' = 'prod'\n CREATE QUEUE Q WITH RETENTION = ON\nELSE CREATE QUEUE Q";
  expect((await importValidScript(script, { Env: 'PROD' })).catalog.queues.Q).toEqual({ retention: '30d' });
  expect((await importValidScript(script, { Env: 'dev' })).catalog.queues.Q).toEqual({});
  expect(await getImportErrors(script)).toContainEqual(...matchFindings([1, 'Pass -v Env=VALUE']));
});

test('files share variables and the database, and may refer to what a later one creates', async () => {
  const { catalog, notes } = await importScripts([
    { file: 'a.sql', text: ':setvar q Q\n:r ".\\sub\\B.sql"\n:r c.sql\nUSE Shop CREATE SERVICE S ON QUEUE Q' },
    { file: 'sub/b.sql', text: 'CREATE QUEUE $(q)' },
  ]);
  expect(catalog).toEqual({ queues: { Q: {} }, services: { S: { queue: 'Q' } } });
  expect(notes).toEqual([{ file: 'a.sql', line: 3, message: expect.stringContaining('"c.sql" was not read') }]);
});

describe('a broker statement is never skipped silently', () => {
  test.each([
    ['CREATE PROC Setup AS\nCREATE QUEUE Q', [], [2, 'only when the procedure "Setup" does']],
    ["CREATE OR ALTER TRIGGER dbo.T ON t AFTER INSERT AS\nEXEC('CREATE QUEUE Q')", [], [2, 'the trigger "T"']],
    ["\nEXEC sp_MSforeachdb 'USE ? CREATE QUEUE Q'", [], [2, 'no EXEC runs it directly']],
    ['\nALTER QUEUE Q WITH STATUS = ON', [], [2, 'nothing before it creates']],
    [
      "IF EXISTS (SELECT * FROM sys.services WHERE name = 'S')\nCREATE QUEUE Q",
      [],
      [2, 'line 1 keeps this from running'],
    ],
    ["\nIF @@SERVERNAME = 'Q'\nCREATE QUEUE Q", ['Q'], [2, 'Only the server could evaluate']],
    ["IF OBJECT_ID('Q') IS NULL\nIF @@TRANCOUNT > 0 CREATE QUEUE Q", ['Q'], [2, 'Only the server could evaluate']],
    ['USE A CREATE QUEUE Q USE master\nDROP DATABASE IF EXISTS a', [], [2, 'drops the database "a"']],
  ])('%j has a note', async (script, expected, note) => {
    const { queues, notes } = await importValidScript(script);
    expect(queues).toEqual(expected);
    expect(notes).toEqual(matchFindings(note));
  });

  test.each([
    ['CREATE MESSAGE TYPE M\n VALIDATON = EMPTY', 2, 'Expected the end of the statement, but found "VALIDATON"'],
    ['CREATE MESSAGE TYPE M VALIDATION =\n JSON', 2, 'NONE or EMPTY or WELL_FORMED_XML or VALID_XML'],
    ['CREATE QUEUE Q WITH STATUS = ON,\n RETENSION = ON', 2, '"RETENSION"'],
    ['CREATE QUEUE\nCREATE QUEUE Q', 2, 'Expected a name'],
    ['CREATE ROLE r CREATE RULE x\nCREATE SERVCE S ON QUEUE Q', 2, 'Expected SERVICE'],
    ['\n\x1b[31mCREATE QUEUE A\x1b[0m CREATE QUEUE [B]', 2, 'U+001B'],
    ['\nCREATE\u200b QUEUE Q', 2, 'U+200B'],
    ['CREATE QUEUE @name', 1, 'Expected a name'],
    ['\nCREATE OR ALTER QUEUE Q', 2, 'CREATE OR ALTER'],
    ['CREATE CONTRACT C (M SENT BY ANY\nGO', 1, 'the end of the batch'],
    ['CREATE CONTRACT C (M SENT BY TARGET,\nM SENT BY INITIATOR)', 2, 'listed twice'],
    ['CREATE ROUTE R WITH LIFETIME = 5', 1, 'needs an ADDRESS'],
    ["\nEXEC('\n\nCREATE SERVICE S ON Q')", 4, 'Expected QUEUE'],
    ['\nCREATE QUEUE [$(Prefix)_in]', 2, 'Pass -v Prefix=VALUE'],
    ["\nEXEC('CREATE QUEUE Q' + DB_NAME())", 2, 'known only when the script runs'],
    ["SET @s = FORMATMESSAGE('CREATE QUEUE %s', 'Q')\nEXEC(@s)", 2, 'known only when'],
    ["SET @s = FORMATMESSAGE('CREATE XML SCHEMA COLLECTION %s', 'C')\nEXEC(@s)", 2, 'known only when'],
    ["DECLARE @n sysname = 'A' IF @@ERROR > 0 SET @n = 'B'\nEXEC('CREATE QUEUE ' + @n)", 2, 'known only when'],
    ["DECLARE @n sysname = 'A' SELECT TOP 1 @n = name FROM t\nEXEC('CREATE QUEUE ' + @n)", 2, 'known only when'],
    [
      "DECLARE @n sysname = 'A' PRINT 1 FETCH NEXT FROM c INTO @m, @n\nEXEC('CREATE QUEUE ' + @n)",
      2,
      'known only when',
    ],
    ["DECLARE @n int = 1 SET @n = @n + 1\nEXEC('CREATE QUEUE Q' + CAST(@n AS varchar))", 2, 'known only when'],
    ["SET @n = 'A' WHILE @i < 3\nEXEC('CREATE QUEUE ' + @n)", 2, 'WHILE loop'],
    ["\nPRINT 'oops\nCREATE QUEUE Q", 2, 'never closed'],
    ['\n/* /* */\nCREATE QUEUE Q', 2, 'never closed'],
    ['\nSELECT (1\nCREATE QUEUE Q', 2, 'no closing )'],
    ['\nCREATE QUEUE Caf\ufffd', 2, 'not UTF-8'],
    ['C\0R\0E\0', 1, 'byte order mark'],
  ])('%j is an error', async (script, line, message) => {
    expect(await getImportErrors(script)).toEqual(matchFindings([line, message]));
  });

  test('one run reports every statement that cannot be parsed', async () => {
    const errors = await getImportErrors('CREATE QUEUE A WITH X\nCREATE QUEUE B\nCREATE SERVICE S\nGO\nDROP ROUTE');
    expect(errors).toEqual(matchFindings([1, '"X"'], [3, 'Expected ON'], [5, 'Expected a name']));
  });

  test('excessive nesting is an error, not a crash', async () => {
    expect(await getImportErrors(`${'BEGIN '.repeat(100_000)}CREATE QUEUE Q`)).toEqual(
      matchFindings([1, 'nested too deeply']),
    );
  });
});

describe('GOTO and ROLLBACK are listed where they could exclude a broker statement', () => {
  test.each([
    ['\nGOTO Done\nCREATE QUEUE Q\nDone:', [[2, 'GOTO is not followed']]],
    ["SELECT 1\nIF @@SERVERNAME = 'a' GOTO Done\nCREATE QUEUE Q\nDone:", [[2, 'GOTO is not followed']]],
    ['BEGIN TRAN CREATE QUEUE Q\nGO\nSELECT 1 ROLLBACK', [[3, 'ROLLBACK is not followed']]],
    ['CREATE QUEUE Q IF @@ERROR > 0 GOTO Done\nDone:', []],
    ["IF 'a' = 'b' GOTO Done\nCREATE QUEUE Q\nDone:", []],
    ['CREATE QUEUE Q BEGIN TRAN SELECT 1 ROLLBACK TRAN', []],
    ['BEGIN TRAN CREATE QUEUE Q IF @@ERROR > 0 ROLLBACK', []],
    ['BEGIN TRAN CREATE QUEUE Q COMMIT ALTER DATABASE D SET ENABLE_BROKER WITH ROLLBACK IMMEDIATE', []],
  ])('%j', async (script, expected) => {
    const { queues, notes } = await importValidScript(script);
    expect(queues).toEqual(['Q']);
    expect(notes).toEqual(matchFindings(...expected));
  });
});
