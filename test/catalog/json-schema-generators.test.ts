import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { expectResults, getSchemaIssue } from './helpers.ts';

describe.each(['draft-04', 'draft-07', 'draft-2020-12', 'openapi-3.0'])("zod's %s output", (target) => {
  const category = z.object({
    weight: z.number().positive(),
    label: z.string().nullable(),
    code: z.union([z.int(), z.iso.duration()]).nullable(),
    get children() {
      return z.array(category).optional();
    },
  });

  test('has the same results as zod', async () => {
    const valid = { weight: 1, label: null, code: null };
    await expectResults(
      { schema: z.toJSONSchema(category, { target }) },
      [valid, { ...valid, code: 'PT0.5S', children: [valid] }],
      [
        { ...valid, weight: 0 },
        { ...valid, code: true },
        { ...valid, children: [{}] },
      ],
    );
  });
});

test('an OpenAPI component refers to others, and its annotations have no effect', async () => {
  const createVariant = (kind) => ({ required: ['kind'], properties: { kind: { enum: [kind], example: kind } } });
  const schema = {
    oneOf: [{ $ref: '#/components/schemas/Seat' }, { $ref: '#/components/schemas/Box' }],
    discriminator: { propertyName: 'kind', mapping: { seat: '#/components/schemas/Seat' } },
    xml: { name: 'booking' },
    externalDocs: { url: 'https://example.com' },
    'x-amazon.owner': { $ref: 'not a reference' },
    components: { schemas: { Seat: createVariant('seat'), Box: createVariant('box') } },
  };
  await expectResults({ schema }, [{ kind: 'seat' }, { kind: 'box' }], [{ kind: 'stage' }]);
});

test.each([
  [{ nullable: true }, [null, 1], []],
  [{ nullable: true, allOf: [{ type: 'string' }] }, [null, 'a'], [1]],
  [{ nullable: true, type: 'string', enum: ['a'] }, ['a'], [null]],
  [{ nullable: true, type: 'string', enum: ['a', null] }, ['a', null], ['b']],
  [{ nullable: false, type: ['string', 'null'] }, [null], [1]],
])('OpenAPI 3.0 nullable: %j', async (schema, valid, invalid) => {
  await expectResults({ schema }, valid, invalid);
});

test('a subschema may be repeated with its $id', async () => {
  const seat = { $id: 'Seat', type: 'integer' };
  await expectResults({ schema: { prefixItems: [seat, seat, { $ref: 'Seat' }] } }, [[1, 2, 3]], [[1, 2, 'x']]);
});

test.each([
  { $schema: 'https://spec.openapis.org/oas/3.1/dialect/base' },
  { $schema: 'http://json-schema.org/schema#' },
  { additionalItems: false, else: false, minContains: 2 },
  { markdownDescription: 'a', enumNames: ['a'], 'ui:widget': 'a', unit: 'kg', id: 'a', deprecated: 'since 2.0' },
  ...'uuid4 file-path ipvanyaddress ipv4network name-email decimal guid uint int float32 date-span partial-date-time'
    .split(' ')
    .map((format) => ({ format })),
])('%j is accepted and has no effect', async (keywords) => {
  await expectResults({ schema: { ...keywords, not: { const: 0 } } }, ['text', 1, ['a']], [0]);
});

test.each([
  [{ requried: ['a'] }, 'required'],
  [{ tpye: 'string' }, 'type'],
  [{ max_length: 1 }, 'maxLength'],
  [{ additionalproperties: false }, 'additionalProperties'],
  [{ min: 1 }, 'minimum'],
  [{ ref: '#' }, '$ref'],
  [{ items: { nulable: true } }, 'nullable'],
  [{ $ref: '#/components/schemas/A', components: { schemas: { A: { patern: 'a' } } } }, 'pattern'],
  [{ format: 'datetime' }, 'date-time'],
  [{ format: 'UUID' }, 'uuid'],
  [{ format: 'unit32' }, 'uint32'],
])('%j is rejected as a misspelling of %s', async (schema, intended) => {
  expect(await getSchemaIssue({ schema })).toContain(`Did you mean "${intended}"?`);
});
