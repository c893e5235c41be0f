import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parseExact, stringifyExact, validateJson } from '../../src/protocol/exact-json.ts';
import { captureOutcome, PROPERTY_OPTIONS } from './helpers.ts';

const whitespace = fc.constantFrom('', '', ' ', '\n\t', '\r\n ');
const string = fc.oneof(
  fc.string({ unit: 'grapheme' }).map((text) => JSON.stringify(text)),
  fc.constantFrom('"body"', '"state"', '"\\\\"', '"\\\\\\""', '"\\u0041\\/"', '"}],:{["', '"\\ud800"', '"__proto__"'),
);
const literal = fc.oneof(
  fc.bigInt().map(String),
  fc.constantFrom('null', 'true', '-0', '1.10', '1E+400', '0.1234567890123456789012345'),
);
const padWithWhitespace = (value) => fc.tuple(whitespace, value, whitespace).map((parts) => parts.join(''));
/** JSON text in representations that parsing and serializing would change. */
const { jsonText } = fc.letrec((tie) => ({
  jsonText: fc.oneof(
    { maxDepth: 3 },
    literal,
    string,
    fc.array(padWithWhitespace(tie('jsonText')), { maxLength: 4 }).map((items) => `[${items}]`),
    fc
      .array(fc.tuple(padWithWhitespace(string), padWithWhitespace(tie('jsonText'))), { maxLength: 4 })
      .map((members) => `{${members.map((member) => member.join(':'))}}`),
  ),
}));
const buildNestedArrays = (depth) => '['.repeat(depth) + ']'.repeat(depth);

describe('exact values', () => {
  test('the source text of every body and state is preserved', async () => {
    await fc.assert(
      fc.property(fc.array(jsonText), jsonText, fc.string(), whitespace, (bodies, state, type, gap) => {
        const request = { state, actions: [{ send: { messages: bodies.map((body) => ({ body, type })) } }] };
        expect(parseExact(stringifyExact(request))).toEqual(request);
        expect(parseExact(`{${gap}"state"${gap}:${gap}${state}${gap}}`)).toEqual({ state });
      }),
      PROPERTY_OPTIONS,
    );
  });

  test('other values are serialized as JSON.stringify does', () => {
    const value = { a: undefined, b: [undefined, 'x\n', null], at: new Date(0), body: undefined, 'q"': 1.5 };
    expect(stringifyExact(value)).toBe(JSON.stringify(value));
  });

  test('an escaped key is recognized, and a string value that resembles one is not', () => {
    expect(parseExact('{"b\\u006Fdy": 1.0, "type": "body", "x": "\\"state\\":1", "\\\\u0062ody": 1.0}')).toEqual({
      body: '1.0',
      type: 'body',
      x: '"state":1',
      '\\u0062ody': 1,
    });
  });

  test.each(['{"body":1,"body":2}', '{"m":[{"body":1,"b\\u006fdy":2}]}', '{"m":[{"body":1}],"m":[]}', '{"a":1,"a":1}'])(
    'an envelope with a duplicate key is rejected: %s',
    (text) => expect(captureOutcome(() => parseExact(text))).toMatch(/^malformed_json: .*the key "(body|m|a)" twice/),
  );

  test('__proto__ is a key like any other', () => {
    const parsed = parseExact('{"__proto__":{"body":[1]}}');
    expect(Object.entries(parsed)).toEqual([['__proto__', { body: '[1]' }]]);
    expect({}.body).toBeUndefined();
  });
});

describe('malformed JSON', () => {
  test.each([
    ['', 'position 0 (line 1, column 1): expected a value, but the text ends'],
    ['{"body":}', 'position 8 (line 1, column 9): expected a value'],
    ['{\n "a": 1,\n}', 'position 11 (line 3, column 1): expected a key in double quotes'],
    ['{"body":[1 2]}', 'position 11 (line 1, column 12): expected "," or "]"'],
    ['{"body":01}', 'position 8 (line 1, column 9): expected a value'],
    ['{"body":"a\\x"}', 'position 8 (line 1, column 9): this string is not closed, or has a bad escape'],
    ['{} x', 'position 3 (line 1, column 4): expected nothing more'],
  ])('%j is rejected with the position of the error', (text, expectedLocation) => {
    expect(captureOutcome(() => parseExact(text))).toContain(
      `malformed_json: The request is not valid JSON at ${expectedLocation}`,
    );
  });

  test('a corrupted request is rejected exactly when JSON.parse rejects it', async () => {
    const replacements = fc.constantFrom('', '"', ',', ':', '{', '}', '[', ']', '\\', 'x', '\u00a0', '\0');
    await fc.assert(
      fc.property(jsonText, fc.nat(), replacements, (body, offset, replacement) => {
        const original = `{"messages":[{"body":${body}}]}`;
        const index = offset % original.length;
        const text = original.slice(0, index) + replacement + original.slice(index + 1);
        const result = captureOutcome(() => parseExact(text));
        try {
          JSON.parse(text);
        } catch {
          expect(result).not.toContain('nothing more, but');
          return void expect(result).toMatch(/^malformed_json: .* at position \d+/);
        }
        if (result !== 'ok') return void expect(result).toContain('twice');
        expect(JSON.stringify(JSON.parse(stringifyExact(parseExact(text))))).toBe(JSON.stringify(JSON.parse(text)));
      }),
      { ...PROPERTY_OPTIONS, numRuns: 2000 },
    );
  });

  test('a body is rejected if it would inject envelope fields or cannot be encoded as UTF-8', () => {
    expect(captureOutcome(() => validateJson('1,"type":"Other"', 'The body'))).toMatch(
      /^malformed_json: The body .* position 1/,
    );
    expect(captureOutcome(() => validateJson('"\ud800"', 'The body'))).toContain('surrogate');
  });
});

describe('nesting', () => {
  test('the depth limit is measured from the body, with one extra level for a system message that wraps it', () => {
    const request = (depth) => `{"actions":[{"send":{"messages":[{"body":${buildNestedArrays(depth)}}]}}]}`;
    expect(captureOutcome(() => parseExact(request(101)))).toBe('ok');
    expect(captureOutcome(() => parseExact(request(102)))).toMatch(/^limit_exceeded: .*jsonDepth/);
    expect(captureOutcome(() => validateJson(buildNestedArrays(100), 'The state'))).toBe('ok');
    expect(captureOutcome(() => validateJson(buildNestedArrays(101), 'The state'))).toMatch(
      /^limit_exceeded: The state/,
    );
    expect(validateJson(JSON.stringify('['.repeat(500)), 'The state')).toHaveLength(500);
  });

  test('a million levels are rejected without a stack overflow', () => {
    for (const text of [buildNestedArrays(1e6), `{"body":${buildNestedArrays(1e6)}}`, '{"a":'.repeat(1e6)]) {
      expect(captureOutcome(() => parseExact(text))).toMatch(/^limit_exceeded/);
    }
  });
});
