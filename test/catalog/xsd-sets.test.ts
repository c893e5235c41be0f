import { describe, expect, test } from 'vitest';
import { expectResults, getSchemaIssue } from './helpers.ts';

const createXsd = (namespace, ...content) =>
  `<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema" xmlns:t="urn:t" ${namespace && `targetNamespace="${namespace}" xmlns="${namespace}"`}>${content.join('')}</xs:schema>`;
const createInclude = (location) => `<xs:include schemaLocation="${location}"/>`;
const createImport = (namespace, location) => `<xs:import\n namespace="${namespace}" schemaLocation='${location}'/>`;
const createElement = (name, type) => `<xs:element name="${name}" type="${type}"/>`;
const createType = (name, base, maximum) =>
  `<xs:simpleType name="${name}"><xs:restriction base="${base}"><xs:maxInclusive value="${maximum}"/></xs:restriction></xs:simpleType>`;
const createRedefine = (location, maximum) =>
  `<xs:redefine schemaLocation="${location}">${createType('Count', 'Count', maximum)}</xs:redefine>`;
const createBody = (count, namespace = 'urn:m') => `<seats xmlns="${namespace}">${count}</seats>`;
const seats = createElement('seats', 'Count');
const count = createType('Count', 'xs:int', 9);

const expectMaximum = (schema, maximum, namespace?) =>
  expectResults({ format: 'xml', schema }, [createBody(maximum, namespace)], [createBody(maximum + 1, namespace)]);
const getError = (schema) => getSchemaIssue({ format: 'xml', schema });

describe.each([
  ['texts', (files) => Object.values(files)],
  ['texts in reverse order', (files) => Object.values(files).reverse()],
  ['paths and texts', (files) => Object.entries(files).map(([path, text]) => ({ path, text }))],
])('a list of %s', (_name, toList) => {
  test('resolves imports and includes across directories', async () => {
    const files = {
      'maindoc/order.xsd': createXsd(
        'urn:m',
        createImport('urn:t', '../common/all.xsd'),
        createElement('seats', 't:Count'),
      ),
      'common/all.xsd': createXsd('urn:t', createInclude('parts/count.xsd'), createInclude('parts/base.xsd')),
      'common/parts/count.xsd': createXsd('urn:t', createInclude('./base.xsd'), createType('Count', 'Base', 5)),
      'common/parts/base.xsd': createXsd('urn:t', createType('Base', 'xs:int', 9)),
    };
    await expectMaximum(toList(files), 5);
  });

  test.each(['urn:m', ''])('resolves includes that form a cycle, in the namespace %j', async (namespace) => {
    const files = {
      'a.xsd': createXsd(namespace, createInclude('b.xsd'), seats),
      'b.xsd': createXsd(namespace, createInclude('a.xsd'), count),
    };
    await expectMaximum(toList(files), 9, namespace);
  });

  test('gives included documents without a namespace that of each includer', async () => {
    const files = {
      'm.xsd': createXsd('urn:m', createInclude('seats.xsd')),
      'n.xsd': createXsd('urn:n', createInclude('seats.xsd')),
      'seats.xsd': createXsd('', createInclude('count.xsd'), seats),
      'count.xsd': createXsd('', count),
    };
    await expectMaximum(toList(files), 9, 'urn:n');
    await expectResults({ format: 'xml', schema: toList(files) }, [createBody(1)], [createBody(1, '')]);
  });

  test('applies a redefinition', async () => {
    const files = {
      'new.xsd': createXsd('urn:m', createRedefine('v1/old.xsd', 3), createInclude('other.xsd')),
      'other.xsd': createXsd('urn:m', createElement('note', 'xs:string')),
      'v1/old.xsd': createXsd('urn:m', count, seats),
    };
    await expectMaximum(toList(files), 3);
  });

  test.each([createInclude('lost.xsd'), createImport('urn:lost', 'lost.xsd'), createRedefine('lost.xsd', 1)])(
    'names a file that is missing: %s',
    async (reference) => {
      const files = { 'm.xsd': createXsd('urn:m', reference), 't.xsd': createXsd('urn:t', count) };
      expect(await getError(toList(files))).toContain('refers to "lost.xsd", which is not in the list');
    },
  );
});

test.each([
  [
    { 'm.xsd': createXsd('urn:m', createInclude('a.xsd'), seats), 'a.xsd': createXsd('', count) },
    { 'b.xsd': createXsd('', createType('Count', 'xs:int', 1)) },
    9,
  ],
  [
    {
      'v3.xsd': createXsd('urn:m', createRedefine('v2.xsd', 3)),
      'v2.xsd': createXsd('urn:m', createRedefine('v1.xsd', 5)),
    },
    { 'v1.xsd': createXsd('urn:m', count, seats) },
    3,
  ],
])('an ambiguous location is rejected, and paths resolve it (%#)', async (files, otherFiles, maximum) => {
  const sources = Object.entries({ ...files, ...otherFiles }).map(([path, text]) => ({ path, text }));
  expect(await getError(sources.map(({ text }) => text))).toMatch(/which could be .* Give each XSD as \{path, text\}/);
  await expectMaximum(sources, maximum);
});

test('an error names the document and its line', async () => {
  const broken = createXsd('urn:m', createImport('urn:t', 't.xsd'), '\n', createElement('seats', 't:Lost'));
  const types = createXsd('urn:t', count);
  expect(await getError([types, broken])).toMatch(/schema\[1\]: line 3.*Lost/);
  expect(await getError([types, { path: 'm.xsd', text: broken }])).toMatch(/"m.xsd": line 3.*Lost/);
  expect(
    await getError([
      { path: 'a.xsd', text: types },
      { path: './a.xsd', text: types },
    ]),
  ).toContain('two XSDs have the path');
  expect(await getError([{ file: 'a.xsd', text: types }])).toContain('{path, text}');
});
