import { expect, test } from 'vitest';
import { applyDocument } from '../../src/catalog/apply.ts';
import { resolveCatalog } from '../../src/catalog/resolve.ts';
import { EMPTY_CATALOG } from '../../src/catalog/stored.ts';
import { buildTypeDocument, captureOutcome } from './helpers.ts';

const createStoredCatalog = (schema) => ({
  ...EMPTY_CATALOG,
  version: 1,
  contracts: [{ name: 'C', definition: [{ name: 'T', definition: { sentBy: 'any', schema } }] }],
});

async function validateStoredBody(stored, body) {
  const { contracts } = await resolveCatalog(stored);
  return captureOutcome(() => contracts.get('C').types.get('T').validateBody(body));
}

test('a stored schema that a new apply would reject still validates, and can be applied again', async () => {
  const schema = { pattern: '^a\\Z' };
  const stored = createStoredCatalog(schema);
  expect(await validateStoredBody(stored, '"aZ"')).toBe('ok');
  expect(await validateStoredBody(stored, '"b"')).toMatch(/^invalid_body/);
  expect((await applyDocument(stored, buildTypeDocument({ schema }))).changes).toEqual([]);
});

test.each([{}, { unevaluatedItems: false }])(
  'a catalog with an unresolvable $dynamicRef loads, and rejects bodies until it is corrected (%j)',
  async (siblings) => {
    const stored = createStoredCatalog({ items: { $dynamicRef: '#missing' }, ...siblings });
    expect(await validateStoredBody(stored, '[]')).toMatch(
      /^invalid_body: .*until its schema is corrected.*"#missing"/,
    );
    const corrected = await applyDocument(stored, buildTypeDocument({ schema: { items: true, ...siblings } }));
    expect(await validateStoredBody(corrected.stored, '[]')).toBe('ok');
  },
);

test('a schema is stored as it was written', async () => {
  const schema = { type: 'number', minimum: 0, exclusiveMinimum: true, nullable: true, example: 1 };
  const { stored } = await applyDocument(undefined, buildTypeDocument({ schema }));
  expect(stored).toEqual(createStoredCatalog(schema));
});
