import { describe, expect, test } from 'vitest';
import { expectResults, getSchemaIssue } from './helpers.ts';

const DRAFT_04 = 'http://json-schema.org/draft-04/schema#';
const DRAFT_06 = 'http://json-schema.org/draft-06/schema#';
const DRAFT_07 = 'http://json-schema.org/draft-07/schema#';
const DRAFT_2019 = 'https://json-schema.org/draft/2019-09/schema';
const DRAFT_2020 = 'https://json-schema.org/draft/2020-12/schema';
const integer = { type: 'integer' };

describe('drafts', () => {
  test.each([DRAFT_04, DRAFT_06, DRAFT_07, DRAFT_2019, undefined])(
    '%s has tuples and dependencies',
    async ($schema) => {
      const schema = {
        $schema,
        items: [integer],
        additionalItems: false,
        dependencies: { a: ['b'], c: { maxProperties: 1 } },
      };
      await expectResults({ schema }, [[], [1], { a: 1, b: 1 }, { c: 1 }], [['x'], [1, 2], { a: 1 }, { c: 1, d: 1 }]);
    },
  );

  test('a boolean exclusive limit modifies the inclusive one', async () => {
    const schema = { $schema: DRAFT_04, minimum: 0, exclusiveMinimum: true, maximum: 5, exclusiveMaximum: false };
    await expectResults({ schema }, [0.1, 5], [0, 5.1]);
  });

  test.each([
    [DRAFT_04, true],
    [DRAFT_07, true],
    [DRAFT_2019, false],
    [DRAFT_2020, false],
  ])('%s ignores the siblings of $ref: %s', async ($schema, isIgnored) => {
    const schema = { $schema, definitions: { integer }, items: { $ref: '#/definitions/integer', maximum: 5 } };
    await expectResults({ schema }, isIgnored ? [[5], [6]] : [[5]], isIgnored ? [['x']] : [['x'], [6]]);
  });

  test('an embedded resource has its own draft', async () => {
    const old = {
      $id: 'old',
      $schema: DRAFT_07,
      definitions: { integer },
      items: { $ref: '#/definitions/integer', maximum: 5 },
    };
    await expectResults({ schema: { $defs: { old }, $ref: 'old', maxItems: 1 } }, [[6]], [['x'], [1, 2]]);
  });

  test('a keyword of a later draft is rejected, since it would have no effect', async () => {
    expect(await getSchemaIssue({ schema: { $schema: DRAFT_07, items: { prefixItems: [integer] } } })).toMatch(
      /"prefixItems" at schema\/items would have no effect in draft-07.*draft 2020-12/,
    );
  });
});

describe('references', () => {
  test('a $ref beside an embedded $id resolves against that $id', async () => {
    const seat = { $id: 'seat', $defs: { number: integer }, $ref: '#/$defs/number' };
    const schema = { $id: 'https://example.com/ticket', $defs: { number: { type: 'string' } }, properties: { seat } };
    await expectResults({ schema }, [{ seat: 1 }], [{ seat: '1' }]);
  });

  test('draft-04 has id, as a base URI and as an anchor', async () => {
    const definitions = { a: { id: 'parts/a.json', ...integer }, b: { id: '#b', minimum: 1 } };
    const schema = {
      $schema: DRAFT_04,
      id: 'http://example.com/x',
      definitions,
      allOf: [{ $ref: 'parts/a.json' }, { $ref: '#b' }],
    };
    await expectResults({ schema }, [1], [0, 1.5]);
  });

  test('a pointer may have escapes, or characters that a generator did not encode', async () => {
    const $defs = { 'a/b c': integer, 'Page<T>[100%]': { minimum: 1 } };
    const schema = { $defs, allOf: [{ $ref: '#/$defs/a~1b%20c' }, { $ref: '#/$defs/Page<T>[100%]' }] };
    await expectResults({ schema }, [1], [0, 1.5]);
  });

  test('$dynamicRef without a dynamic anchor is a $ref', async () => {
    await expectResults({ schema: { $defs: { integer }, items: { $dynamicRef: '#/$defs/integer' } } }, [[1]], [['x']]);
  });

  test('$dynamicRef resolves in the dynamic scope of each use', async () => {
    const createList = (type) => ({ $id: type, $ref: 'list', $defs: { item: { $dynamicAnchor: 'item', type } } });
    const schema = {
      $defs: { list: { $id: 'list', items: { $dynamicRef: '#item' }, $defs: { item: { $dynamicAnchor: 'item' } } } },
      properties: { ids: createList('integer'), names: createList('string'), any: { $ref: 'list' } },
    };
    await expectResults({ schema }, [{ ids: [1], names: ['a'], any: [null] }], [{ ids: ['a'] }, { names: [1] }]);
  });

  test.each([true, false])('$recursiveRef with $recursiveAnchor: %s', async ($recursiveAnchor) => {
    const tree = { $id: 'tree', $recursiveAnchor, properties: { child: { $recursiveRef: '#' } } };
    const schema = { $schema: DRAFT_2019, $recursiveAnchor: true, $defs: { tree }, $ref: 'tree', required: ['id'] };
    const childWithoutId = [{ id: 1, child: {} }];
    await expectResults({ schema }, $recursiveAnchor ? [] : childWithoutId, $recursiveAnchor ? childWithoutId : [{}]);
  });

  test('an exponential number of dynamic scopes is rejected', async () => {
    const levelCount = 30;
    const $defs = { [`level${levelCount}`]: { $id: `level${levelCount}` } };
    for (let level = 0; level < levelCount; level++) {
      const createBranch = (name) => ({
        $id: `${name}${level}`,
        $dynamicAnchor: `a${level}`,
        $ref: `level${level + 1}`,
      });
      $defs[`level${level}`] = { $id: `level${level}`, anyOf: [createBranch('left'), createBranch('right')] };
    }
    expect(await getSchemaIssue({ schema: { $defs, $ref: 'level0' } })).toMatch(/more than 1000 dynamic scopes/);
  });

  test.each([
    [{ items: { $dynamicRef: '#missing' } }, /can't resolve reference "#missing" at schema\/items/],
    [{ $ref: '#/$defs/constructor', $defs: {} }, /can't resolve reference/],
    [{ $ref: 'a', $defs: { x: { $id: 'a', ...integer }, y: { $id: 'a' } } }, /different subschemas have that "\$id"/],
    [{ $defs: { x: { $anchor: 'a', ...integer }, y: { $anchor: 'a' } } }, /both have the anchor "a"/],
    [{ $ref: '#', unevaluatedItems: false }, /circular/],
    [{ const: { id: 2 ** 60 } }, /cannot hold a number near/],
    [{ pattern: '^a\\Z' }, /has \\Z, which in JavaScript would match only the letter Z/],
  ])('%j is rejected', async (schema, expected) => {
    expect(await getSchemaIssue({ schema })).toMatch(expected);
  });
});

test.each([
  [{ items: { contains: integer } }, [[[1], [2]]], [[[1], []]]],
  [{ prefixItems: [integer], contains: integer }, [[1]], [[]]],
  [
    { prefixItems: [true, true, integer], uniqueItems: true },
    [[1, 2]],
    [
      [1, 1],
      [1, 2, 'x'],
    ],
  ],
  [{ required: [''] }, [{ '': 1 }, 1], [{}]],
  [{ dependentRequired: { a: [''] } }, [{}, { a: 1, '': 1 }], [{ a: 1 }]],
])('%j applies to an empty or short value', async (schema, valid, invalid) => {
  await expectResults({ schema }, valid, invalid);
});
