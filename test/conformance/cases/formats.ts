import { expect } from 'vitest';
import { expectError } from '../../../test-support/assertions.ts';
import { buildMessages } from '../../../test-support/builders.ts';
import { createRange } from '../../../test-support/ranges.ts';
import type { CaseRegistrar } from '../suite.ts';

const XSD = `<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema">
  <xs:element name="seats" type="xs:positiveInteger"/>
</xs:schema>`;

async function createFormatFixture(context, format, schema?, fragment?) {
  const { shop, stock } = await context.createServicePair({
    types: { Only: { sentBy: 'initiator', format, schema, fragment } },
  });
  const initiator = await shop.begin(stock);
  return {
    initiator,
    stock,
    async expectDelivered(...bodies) {
      await initiator.send(buildMessages(...bodies));
      await stock.expectMessages(...bodies.map((body) => ({ body })));
    },
    expectRejected: (body, ...patterns) =>
      expectError(initiator.send(buildMessages(body)), 'invalid_body', ...patterns),
  };
}

export default (it: CaseRegistrar) => {
  it('accepts any JSON as DEFAULT, and an omitted body as null', async (context) => {
    const { stock, initiator } = await context.openConversation();
    const bodies = [null, false, 0, '', [], {}, [{ a: [1] }]];
    await initiator.send([...buildMessages(...bodies), {}]);
    expect(await stock.receiveBodies(8)).toEqual([...bodies, null]);
  });

  it('requires a string for text', async (context) => {
    const { expectDelivered, expectRejected } = await createFormatFixture(context, 'text');
    for (const body of [1, null, { text: 'a' }]) await expectRejected(body, 'string');
    await expectDelivered('', 'line\r\n\ttab \0 "quoted" \\ 🎭', '{"not":"parsed"}');
  });

  it('requires base64 for binary', async (context) => {
    const { expectDelivered, expectRejected } = await createFormatFixture(context, 'binary');
    for (const body of ['not base64!', 'QQ=Q', 7]) await expectRejected(body, 'base64');
    await expectDelivered('', Buffer.from(createRange(256)).toString('base64'));
  });

  it('requires an omitted or null body for empty', async (context) => {
    const { initiator, stock, expectRejected } = await createFormatFixture(context, 'empty');
    for (const body of [0, 'x', [1]]) await expectRejected(body, /empty|no body/);
    await initiator.send([{}, ...buildMessages(null)]);
    await stock.expectMessages({ body: null }, { body: null });
  });

  it('requires well-formed XML, and delivers it unchanged', async (context) => {
    const { expectDelivered, expectRejected } = await createFormatFixture(context, 'xml');
    for (const body of ['<a><b></a>', '<a/><b/>', 'plain', '', '<a>&unknown;</a>']) await expectRejected(body, /xml/i);
    await expectDelivered(`<?xml version="1.0" encoding="UTF-8"?>\r\n<a  b='1'><!-- é --><![CDATA[<]]>&#233;</a >`);
  });

  it('validates XML against its XSD', async (context) => {
    const { expectDelivered, expectRejected } = await createFormatFixture(context, 'xml', XSD);
    await expectRejected('<seats>0</seats>', 'positiveInteger');
    await expectRejected('<rows>1</rows>', 'rows');
    await expectDelivered('<seats>4</seats>');
  });

  it('accepts XML content in a fragment type', async (context) => {
    const { expectDelivered, expectRejected } = await createFormatFixture(context, 'xml', undefined, true);
    await expectRejected('<row/><row>', /xml/i);
    await expectDelivered('<row id="1"/><row id="2"/>', 'text', '');
  });

  it('resolves a schemaLocation within the list of XSDs', async (context) => {
    const main = XSD.replace(/<xs:element.*/, '<xs:include schemaLocation="../common/seats.xsd"/>');
    const { expectDelivered, expectRejected } = await createFormatFixture(context, 'xml', [main, XSD]);
    await expectRejected('<seats>0</seats>', 'positiveInteger');
    await expectDelivered('<seats>4</seats>');
  });

  it('validates against an OpenAPI 3.0 schema', async (context) => {
    const schema = { type: 'integer', format: 'uint8', minimum: 0, exclusiveMinimum: true, nullable: true, example: 1 };
    const { expectDelivered, expectRejected } = await createFormatFixture(context, 'json', schema);
    await expectRejected(0, 'exclusiveMinimum');
    await expectRejected(256, 'uint8');
    await expectDelivered(1, null);
  });

  it('rejects an item that no keyword evaluated', async (context) => {
    const schema = { contains: { type: 'integer' }, unevaluatedItems: false };
    const { expectDelivered, expectRejected } = await createFormatFixture(context, 'json', schema);
    await expectRejected([1, 'extra'], 'unevaluatedItems');
    await expectDelivered([1, 2]);
  });

  it('names the missing offset of a date-time', async (context) => {
    const { expectDelivered, expectRejected } = await createFormatFixture(context, 'json', {
      format: 'date-time',
    });
    await expectRejected('2027-05-01T19:30:00', 'UTC offset');
    await expectDelivered('2027-05-01T19:30:00+02:00');
  });

  it('reads no external entity, and bounds the expansion of internal ones', async (context) => {
    const stringSchema = XSD.replace('xs:positiveInteger', 'xs:string');
    const { expectRejected, stock } = await createFormatFixture(context, 'xml', stringSchema);
    const { message } = await expectRejected(
      `<!DOCTYPE seats [<!ENTITY e SYSTEM "${import.meta.url}">]><seats>&e;</seats>`,
    );
    expect(message).not.toContain('vitest');

    const entities = createRange(12).map((n) => `<!ENTITY e${n} "${`&e${n - 1};`.repeat(10)}">`);
    await expectRejected(`<!DOCTYPE seats [<!ENTITY e0 "ha">${entities.join('')}]><seats>&e12;</seats>`);
    await stock.expectNoMessages();
  });

  it('validates a body that would cause catastrophic backtracking in a pattern', async (context) => {
    const { expectDelivered, expectRejected } = await createFormatFixture(context, 'json', {
      type: 'string',
      pattern: '^(a+)+$',
    });
    await expectRejected(`${'a'.repeat(5000)}!`, 'pattern');
    await expectDelivered('aaa');
  });
};
