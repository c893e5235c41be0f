import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createTempDirectory } from '../../test-support/temp-directory.ts';
import { createBodyValidator, getSchemaIssue } from './helpers.ts';

const createXsd = (content, attributes = '') =>
  `<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema" ${attributes}>${content}</xs:schema>`;
const orderXsd = createXsd(`<xs:element name="order"><xs:complexType><xs:sequence>
  <xs:element name="seats" type="xs:positiveInteger"/></xs:sequence></xs:complexType></xs:element>`);

async function createXmlValidator(schema) {
  const validate = await createBodyValidator({ format: 'xml', schema });
  return (text) => validate(JSON.stringify(text));
}

test('without a schema a body must be well-formed', async () => {
  const validate = await createXmlValidator();
  expect(validate('<a é="1">🎭</a>')).toBe('ok');
  expect(validate('\uFEFF<?xml version="1.0" encoding="utf-16"?><é/>')).toBe('ok');
  expect(validate('<!DOCTYPE a [<!ENTITY hi "hello">]><a>&hi;</a>')).toBe('ok');
  expect(validate('<a>\n<b></a>')).toMatch(/^invalid_body: .*line 2: Opening and ending tag mismatch/);
  for (const invalidBody of ['', 'text', '<a/><b/>', '<x:a/>', '<a/>\0<b', '<a>\ud800</a>', '<a>'.repeat(1e5), null]) {
    expect(validate(invalidBody)).toMatch(/^invalid_body/);
  }
});

test('an XSD error names the constraint and the element', async () => {
  const validate = await createXmlValidator(`<?xml version="1.0" encoding="utf-16"?>${orderXsd}`);
  expect(validate('<order><seats>2</seats></order>')).toBe('ok');
  expect(validate('<order><seats>0</seats></order>')).toMatch(
    /violates its XSD: line 1 at \/order\/seats: .*positiveInteger/,
  );
  expect(validate('<other/>')).toMatch(/^invalid_body/);
});

test('several XSDs are one set, which import each other by namespace', async () => {
  const validate = await createXmlValidator([
    createXsd(
      '<xs:import namespace="urn:m&amp;n"/><xs:element name="pay" type="m:amount"/>',
      'targetNamespace="urn:p" xmlns:m="urn:m&amp;n"',
    ),
    createXsd(
      '<xs:simpleType name="amount"><xs:restriction base="xs:decimal"/></xs:simpleType>',
      'targetNamespace="urn:m&amp;n"',
    ),
    createXsd('<xs:element name="refund"/>', 'targetNamespace="urn:p"'),
    orderXsd,
  ]);
  const validBodies = ['<pay xmlns="urn:p">1.5</pay>', '<refund xmlns="urn:p"/>', '<order><seats>2</seats></order>'];
  expect(validBodies.map(validate)).toEqual(['ok', 'ok', 'ok']);
  expect(validate('<pay xmlns="urn:p">much</pay>')).toMatch(/^invalid_body/);
});

test('an invalid XSD is rejected when it is applied', async () => {
  const getXsdIssue = (schema) => getSchemaIssue({ format: 'xml', schema });
  expect(await getXsdIssue('<xs:schema')).toMatch(/not well-formed/);
  expect(await getXsdIssue('<a/>')).toMatch(/not a schema document/);
  expect(await getXsdIssue(createXsd('\n<xs:element name="a" type="xs:nope"/>'))).toMatch(/line 2.*nope/);
  expect(await getXsdIssue({ type: 'object' })).toMatch(/text of an XSD/);
});

test('no file is read, for a body or for a schema', async () => {
  const directory = createTempDirectory();
  const [seats, included] = [join(directory, 'seats.txt'), join(directory, 'order.xsd')];
  writeFileSync(seats, '2');
  writeFileSync(included, orderXsd);
  const validate = await createXmlValidator(orderXsd);
  for (const declaration of [
    `<!ENTITY n SYSTEM "file://${seats}">`,
    `<!ENTITY % p SYSTEM "${seats}">%p;<!ENTITY n "2">`,
  ]) {
    expect(validate(`<!DOCTYPE order [${declaration}]><order><seats>&n;</seats></order>`)).toMatch(
      /no file or URL is ever read/,
    );
  }
  for (const reference of ['include', 'import namespace="urn:other"']) {
    const schema = createXsd(`<xs:${reference} schemaLocation="${included}"/>`);
    expect(await getSchemaIssue({ format: 'xml', schema })).toMatch(/no file or URL is ever read/);
  }
});

test('exponential entity expansion is rejected', async () => {
  const levels = Array.from({ length: 12 }, (_, level) => `<!ENTITY e${level + 1} "${`&e${level};`.repeat(10)}">`);
  const validate = await createXmlValidator();
  expect(validate(`<!DOCTYPE a [<!ENTITY e0 "ha">${levels.join('')}]><a>&e12;</a>`)).toMatch(
    /^invalid_body: .*amplification/,
  );
});

test('a slow pattern times out, and the validator restarts', async () => {
  const slowXsd =
    createXsd(`<xs:element name="l"><xs:complexType><xs:sequence><xs:element name="w" maxOccurs="unbounded">
    <xs:simpleType><xs:restriction base="xs:string"><xs:pattern value="(a|aa)*b"/></xs:restriction></xs:simpleType>
    </xs:element></xs:sequence></xs:complexType></xs:element>`);
  const validate = await createXmlValidator(slowXsd);
  expect(validate(`<l>${`<w>${'a'.repeat(28)}</w>`.repeat(5000)}</l>`)).toMatch(/^limit_exceeded: .*took too long/);
  expect(validate('<l><w>ab</w></l>')).toMatch(/^busy/);
  await createXmlValidator();
  expect(validate('<l><w>ab</w></l>')).toBe('ok');
  expect(validate('<l><w>x</w></l>')).toMatch(/^invalid_body/);
});
