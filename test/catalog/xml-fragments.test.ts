import { expect, test } from 'vitest';
import { catalogOf, contract, messageType } from '../../src/catalog/define.ts';
import { importValidScript } from '../importer/helpers.ts';
import {
  applyDocuments,
  buildTypeDocument,
  captureOutcome,
  createBodyValidator,
  expectResults,
  getIssuesByPath,
} from './helpers.ts';

const TWO_ROWS = '<row id="1"/><row id="2"/>';
const fragment = { format: 'xml', fragment: true };

test('an imported WELL_FORMED_XML type accepts the output of FOR XML', async () => {
  const { catalog } = await importValidScript('CREATE MESSAGE TYPE Rows VALIDATION = WELL_FORMED_XML');
  await expectResults(catalog.messageTypes.Rows, [TWO_ROWS], ['<row>']);
});

test('of two imported definitions, the one that requires a document is the stricter', async () => {
  const validations = ['WELL_FORMED_XML', 'VALID_XML WITH SCHEMA COLLECTION Missing'];
  for (const order of [validations, validations.toReversed()]) {
    const script = order.map((validation, index) => `USE D${index} CREATE MESSAGE TYPE M VALIDATION = ${validation}`);
    expect((await importValidScript(script.join('\nGO\n'))).catalog.messageTypes).toEqual({ M: { format: 'xml' } });
  }
});

test('a fragment is any well-formed content or document', async () => {
  await expectResults(
    fragment,
    ['', 'a &amp; <b/> c', `\uFEFF<?xml version="1.0" encoding="utf-16"?>\n${TWO_ROWS}`, '<!-- a --><!DOCTYPE a><a/>'],
    [
      'a & b',
      '<x:a/>',
      '</fragment><fragment>',
      '</fragment><!--',
      '<a/><?xml version="1.0"?>',
      '<a/><!DOCTYPE a>',
      null,
    ],
  );
});

test('a type that requires a document names the option', async () => {
  expect((await createBodyValidator({ format: 'xml' }))(JSON.stringify(TWO_ROWS))).toMatch(
    /one root element.*`fragment: true`/,
  );
});

test.each([{ fragment: true }, { format: 'text', fragment: true }, { ...fragment, schema: '<schema/>' }])(
  '%j is rejected',
  async (shape) => {
    expect((await getIssuesByPath(buildTypeDocument(shape)))['contracts.C.T.fragment']).toContain(
      'it needs `format: xml`',
    );
  },
);

test('an existing type can become a fragment type, also when it is shared', async () => {
  const createDocument = (shape) => catalogOf([contract('C', { T: { ...messageType(shape), sentBy: 'any' } })]);
  const { changes, catalog } = await applyDocuments(createDocument({ format: 'xml' }), createDocument(fragment));
  expect(changes).toEqual([{ change: 'changed', path: 'messageTypes.T' }]);
  expect(captureOutcome(() => catalog.contracts.get('C').types.get('T').validateBody(JSON.stringify(TWO_ROWS)))).toBe(
    'ok',
  );
});
