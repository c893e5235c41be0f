import { describe, expect, test } from 'vitest';
import { createBodyValidator, expectResults } from './helpers.ts';

const integer = { type: 'integer' };
const requireProperty = (name, schema = true) => ({ required: [name], properties: { [name]: schema } });

test.each([
  [
    { if: requireProperty('free', { const: true }), else: requireProperty('price'), unevaluatedProperties: false },
    [{ free: true }, { price: 1 }],
    [
      { free: false, price: 1 },
      { free: true, price: 1 },
    ],
  ],
  [
    { anyOf: [requireProperty('a', integer), requireProperty('b')], unevaluatedProperties: false },
    [{ a: 1, b: 1 }],
    [
      { a: 'x', b: 1 },
      { b: 1, constructor: 1 },
    ],
  ],
  [
    {
      $defs: { a: requireProperty('a') },
      allOf: [{ $ref: '#/$defs/a' }, requireProperty('b')],
      unevaluatedProperties: false,
    },
    [{ a: 1, b: 1 }],
    [
      { a: 1, b: 1, c: 1 },
      { a: 1, b: 1, constructor: 1 },
    ],
  ],
  [
    { allOf: [{ patternProperties: { '^\\_': integer } }], unevaluatedProperties: { const: { $ref: 'data' } } },
    [{ _a: 1, b: { $ref: 'data' } }],
    [{ _a: 'x' }, { b: 1 }],
  ],
  [{ prefixItems: [true], contains: integer, unevaluatedItems: false }, [['a', 1, 2]], [['a', 1, 'b']]],
  [{ anyOf: [{ items: integer }, true], unevaluatedItems: { type: 'string' } }, [[1], ['a']], [[1, 'a']]],
])('%j', async (schema, valid, invalid) => {
  await expectResults({ schema }, valid, invalid);
});

describe('a schema that needs annotations', () => {
  const createValidator = (schema) => createBodyValidator({ schema: { ...schema, unevaluatedItems: false } });
  const backtrackingInput = `${'a'.repeat(60)}!`;

  test('compares numbers as they were written', async () => {
    const id = { type: 'integer', maximum: 2 ** 63 };
    const validate = await createValidator({
      ...id,
      type: undefined,
      prefixItems: [id, { multipleOf: 0.01 }],
      properties: { id },
    });
    for (const wrap of [(number) => number, (number) => `[${number},19.99]`, (number) => `{"id":${number}}`]) {
      expect(validate(wrap('9223372036854775807'))).toBe('ok');
      expect(validate(wrap('9223372036854775808'))).toMatch(/^invalid_body: .*"maximum"/);
    }
  });

  test('runs patterns in linear time, on values and on names', async () => {
    const pattern = '^(a+)+$';
    const validate = await createValidator({
      pattern,
      patternProperties: { [pattern]: true },
      additionalProperties: false,
    });
    expect(validate(JSON.stringify(backtrackingInput))).toMatch(/^invalid_body: .*"pattern"/);
    expect(validate(JSON.stringify({ [backtrackingInput]: 1 }))).toMatch(/^invalid_body: .*"additionalProperties"/);
    expect(validate('{"aa":1}')).toBe('ok');
  });

  test('stops at the time limit, and validates the next request', async () => {
    const branch = { type: 'array', items: { $ref: '#' } };
    const validate = await createValidator({ anyOf: [branch, { ...branch, minItems: 1 }] });
    expect(validate(`${'['.repeat(90)}1${']'.repeat(90)}`)).toMatch(/^limit_exceeded/);
    await Promise.resolve();
    expect(validate('[[]]')).toBe('ok');
  });

  test('names the keyword and the path', async () => {
    const line = {
      oneOf: [{ type: 'null' }, { type: 'object', properties: { 'a/b': { minimum: 1 } } }],
      unevaluatedProperties: false,
    };
    const validate = await createValidator({ properties: { lines: { items: line } }, required: ['lines'] });
    expect(validate('{}')).toContain(`"required" at body: it must have required property 'lines'.`);
    expect(validate('{"lines":[null,{"c/d":1}]}')).toContain(
      '"unevaluatedProperties" at body/lines/1: it must NOT have unevaluated properties ("c/d").',
    );
    expect(validate('{"lines":[{"a/b":0}]}')).toContain(
      '"oneOf" at body/lines/0: it must match exactly one schema in oneOf; in the closest alternative, body/lines/0/a~1b must be >= 1.',
    );
    expect(validate('[1]')).toContain('"unevaluatedItems" at body: it must NOT have unevaluated items ("0").');
    expect(validate('{"lines":[],"lines":[]}')).toContain('has the key "lines" twice');
  });
});
