import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { compareDecimals, isMultiple, toDecimal } from '../../src/catalog/validation/decimal.ts';
import { compilePattern, loadPatternEngine } from '../../src/catalog/validation/pattern.ts';
import { createBodyValidator, getSchemaIssue, PROPERTY_OPTIONS } from './helpers.ts';

const filterAccepted = async (shape, bodies) => {
  const validate = await createBodyValidator(shape);
  return bodies.filter((body) => validate(body) === 'ok');
};

test.each([
  ['json', ['null', '{"a":1,"a":2}', '"x"'], ['{', '']],
  ['empty', ['null'], ['{}', '""']],
  ['text', ['""', '"é"'], ['null', '1']],
  ['binary', ['""', '"AQI="', '"AQID"', 'null'], ['"AQI"', '"A=ID"', '"A-_D"', '"A==="', '[1]']],
])('the %s format', async (format, valid, invalid) => {
  expect(await filterAccepted({ format }, [...valid, ...invalid])).toEqual(valid);
});

describe('a JSON Schema', () => {
  const order = {
    type: 'object',
    required: ['lines'],
    additionalProperties: false,
    properties: { lines: { type: 'array', items: { properties: { n: { minimum: 1 }, unit: { enum: ['kg', 'g'] } } } } },
  };

  test('an error names the type, the keyword and the path', async () => {
    const validate = await createBodyValidator({ schema: order });
    expect(validate('{"lines":[{"n":1}]}')).toBe('ok');
    expect(validate('{"lines":[{"n":1},{"n":0}]}')).toBe(
      'invalid_body: The body of "T" in the contract "C" violates the keyword "minimum" at body/lines/1/n: it must be >= 1.',
    );
    expect(validate('{"lines":[],"extra":1}')).toMatch(/"additionalProperties" at body: .*"extra"/);
    expect(validate('{"lines":[{"unit":"t"}]}')).toContain('must be one of ["kg","g"]');
    expect(validate('null')).toContain('must be object');
  });

  test('a duplicate key is rejected, so that no parser reads an unvalidated value', async () => {
    const validate = await createBodyValidator({ schema: order });
    expect(validate('{"lines":[{"n":0,"\\u006e":1}]}')).toMatch(/^invalid_body: .* has the key "n" twice/);
    expect(validate('{"lines":[{"n":1,"x":"\\"n\\":"},{"n":1}]}')).toBe('ok');
  });

  test('Object.prototype properties are not part of a body', async () => {
    expect(await filterAccepted({ schema: { required: ['constructor'] } }, ['{}', '{"constructor":1}'])).toHaveLength(
      1,
    );
    const bodies = ['{"a":1.0}', '{"valueOf":1}', '{"toString":null}'];
    expect(await filterAccepted({ schema: { const: { a: 1 } } }, bodies)).toEqual(['{"a":1.0}']);
  });

  test('it validates text too, and may be draft-07 or have anchors and x- keywords', async () => {
    expect(await filterAccepted({ format: 'text', schema: { maxLength: 2 } }, ['"ab"', '"abc"', '1'])).toEqual([
      '"ab"',
    ]);
    const pair = { $schema: 'http://json-schema.org/draft-07/schema#', items: [{ type: 'string' }], 'x-owner': 'me' };
    expect(await filterAccepted({ schema: pair }, ['["a"]', '[1]'])).toEqual(['["a"]']);
    const anchored = { $defs: { id: { $anchor: 'id', type: 'integer' } }, items: { $ref: '#id' } };
    expect(await filterAccepted({ schema: anchored }, ['["a"]', '[1]'])).toEqual(['[1]']);
  });

  test.each([
    [{ minimun: 1 }, /"minimun" is not a JSON Schema keyword.*Did you mean "minimum"/],
    [{ properties: { a: { type: 'int' } } }, /schema\/properties\/a\/type/],
    [{ format: 'emial' }, /unknown format "emial"/],
    [{ pattern: '(' }, /Invalid regular expression/],
    [{ $ref: 'https://example.com/order.json' }, /can't resolve reference/],
    [{ $ref: '#' }, /circular|stack/],
    [{ $async: true, type: 'string' }, /\$async/],
    [{ $schema: 'http://json-schema.org/draft-03/schema#' }, /must name one of draft-04, .*draft 2020-12/],
    [{ maximum: 1e18 }, /cannot hold a number near/],
    [{ enum: [2 ** 60] }, /cannot hold a number near/],
    ['<schema/>', /set `format` to xml/],
    [null, /must be a JSON Schema/],
  ])('%j is rejected when it is applied', async (schema, expectedMessage) => {
    expect(await getSchemaIssue({ schema })).toMatch(expectedMessage);
  });

  test.each([
    [z.email(), 'a.b@example.com', '.a@example.com'],
    [z.uuid(), '123e4567-e89b-42d3-a456-426614174000', '123'],
    [z.iso.datetime(), '2028-02-29T10:00:00Z', '2027-02-29T10:00:00Z'],
    [z.iso.duration(), 'P1DT2H', 'P'],
    [z.iso.time(), '10:00', '25:00'],
    [z.hostname(), 'example.com', '-x-'],
    [z.url(), 'https://example.com/a?b', 'no url'],
    [z.emoji(), '🎭', 'a'],
    [z.base64(), 'AQI=', '!'],
    [z.e164(), '+442071234567', '020'],
    [z.ulid(), '01ARZ3NDEKTSV4RRFFQ69G5FAV', 'x'],
    [z.string().startsWith('a.'), 'a.b', 'ab'],
    [z.string().regex(/^[\w-.]+$/), 'a-b', 'a b'],
    [z.int(), 2 ** 53 - 1, 2 ** 53],
    [z.float32(), 1.5, 1e39],
    [z.tuple([z.string(), z.int()]), ['a', 1], [1, 'a']],
    [
      z
        .json()
        .meta({ id: 'Any', description: 'All', examples: [1] })
        .and(z.array(z.any())),
      [{ a: [] }],
      1,
    ],
  ])('the broker validates as zod does (%#)', async (type, valid, invalid) => {
    const schema = type['~standard'].jsonSchema.input({ target: 'draft-2020-12' });
    const bodies = [valid, invalid].map((value) => JSON.stringify(value));
    expect(await filterAccepted({ schema }, bodies)).toEqual([bodies[0]]);
  });
});

describe('numbers are compared exactly as written', () => {
  test.each([
    [
      { type: 'integer', minimum: -(2 ** 63), maximum: 2 ** 63 },
      ['9223372036854775807', '-9223372036854775808', '5', '1.0'],
      ['9223372036854775808', '-9223372036854775809', '9007199254740993.5', '1.00000000000000000001', '1e-999', '"1"'],
    ],
    [{ items: { maximum: 100 } }, ['[100.00000000000000000]'], ['[1, 100.00000000000000001]', '[1e999]']],
    [{ type: 'integer', format: 'int64' }, ['9223372036854775807'], ['9223372036854775808']],
    [{ type: 'number' }, ['1e308'], ['1e309']],
    [{ exclusiveMinimum: 0 }, ['1e-999'], ['0.00000000000000000000']],
    [{ multipleOf: 0.01 }, ['19.99', '0.07', '12345678901234567890.12'], ['19.999', '12345678901234567890.123']],
    [{ enum: [1] }, ['1.0', '10e-1'], ['1.00000000000000000001', '"1"']],
    [
      { uniqueItems: true },
      ['[9007199254740992,9007199254740993]', '[{"id":9007199254740992},{"id":9007199254740993}]', '[1,"1",[1]]'],
      ['[1,1.0]', '[{"a":1,"b":2},{"b":2,"a":1}]', '[0,-0]'],
    ],
  ])('%j', async (schema, valid, invalid) => {
    expect(await filterAccepted({ schema }, [...valid, ...invalid])).toEqual(valid);
  });

  test('decimals agree with integer arithmetic', async () => {
    const cents = fc.oneof(fc.bigInt(-(10n ** 25n), 10n ** 25n), fc.bigInt(-300n, 300n));
    await fc.assert(
      fc.property(cents, cents, fc.integer({ min: 1, max: 50 }), (a, b, step) => {
        expect(Math.sign(compareDecimals(toDecimal(`${a}e-2`), toDecimal(`${b}.0E-2`))) + 0).toBe(
          Math.sign(Number(a - b)),
        );
        expect(isMultiple(toDecimal(`${a}e-2`), toDecimal(step / 100))).toBe(a % BigInt(step) === 0n);
      }),
      PROPERTY_OPTIONS,
    );
  });
});

describe('pathological schemas and bodies', () => {
  const backtrackingBody = JSON.stringify(`${'a'.repeat(60)}!`);

  test('a pattern that would backtrack is evaluated in linear time', async () => {
    expect((await createBodyValidator({ schema: { pattern: '^(a+)+$' } }))(backtrackingBody)).toMatch(
      /^invalid_body: .*"pattern"/,
    );
  });

  test('a pattern that requires backtracking times out, and the next request is validated', async () => {
    const validate = await createBodyValidator({ schema: { pattern: '^(?=a)(a+)+$' } });
    expect(validate(backtrackingBody)).toMatch(/^limit_exceeded: .*took too long/);
    await Promise.resolve();
    expect(validate('"aa"')).toBe('ok');
  });

  test('the bodies of one request share one time budget', async () => {
    const validate = await createBodyValidator({ schema: { not: { pattern: '^(?=a)(a+)+$' } } });
    const outcomes = Array.from({ length: 1000 }, () => validate(JSON.stringify(`${'a'.repeat(23)}!`)));
    expect(outcomes.at(-1)).toMatch(/^limit_exceeded/);
  });

  test('alternatives that double at each level time out, in bounded memory', async () => {
    const branch = { type: 'array', items: { $ref: '#' } };
    const validate = await createBodyValidator({ schema: { anyOf: [branch, { ...branch, minItems: 1 }] } });
    const before = process.memoryUsage().heapUsed;
    expect(validate(`${'['.repeat(90)}1${']'.repeat(90)}`)).toMatch(/^limit_exceeded/);
    expect(process.memoryUsage().heapUsed - before).toBeLessThan(100e6);
  });

  test('uniqueItems does not compare every pair', async () => {
    const items = Array.from({ length: 20_000 }, (_, id) => ({ id }));
    expect((await createBodyValidator({ schema: { uniqueItems: true } }))(JSON.stringify(items))).toBe('ok');
  });

  test('a pattern has JavaScript semantics on either engine', async () => {
    const pieces = String.raw`a b . \s \S \w \W \d \b ^ $ [ [^ ] [:alpha:] - * + ? {2} {1,} ( ) (?: | \. \\ \x41 \u0041 \p{L} é 🎭 \n \v`;
    const source = fc.array(fc.constantFrom(...pieces.split(' ')), { maxLength: 6 }).map((parts) => parts.join(''));
    const text = fc.string({ unit: fc.constantFrom(...'abA1 .-:[]\\\n\r\v\u00a0\u2028é🎭', '\ud800'), maxLength: 3 });
    let linearCount = 0;
    await loadPatternEngine();
    await fc.assert(
      fc.property(source, fc.array(text, { minLength: 10 }), (pattern, texts) => {
        let native: RegExp;
        try {
          native = new RegExp(pattern, 'u');
        } catch {
          return;
        }
        const compiled = compilePattern(pattern);
        linearCount += Number(Number.isFinite(compiled.weight));
        expect(texts.filter((input) => compiled.test(input))).toEqual(texts.filter((input) => native.test(input)));
      }),
      { ...PROPERTY_OPTIONS, numRuns: 5000 },
    );
    expect(linearCount).toBeGreaterThan(1000);
  });
});
