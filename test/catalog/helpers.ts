import { expect } from 'vitest';
import { applyDocument } from '../../src/catalog/apply.ts';
import { resolveCatalog } from '../../src/catalog/resolve.ts';

export const PROPERTY_OPTIONS = { seed: 20270104, numRuns: 300 };

/** Applies the documents in order, serializing the catalog to JSON between them as the store does. */
export async function applyDocuments(...documents) {
  let result = { stored: undefined };
  for (const document of documents) {
    result = await applyDocument(result.stored && JSON.parse(JSON.stringify(result.stored)), document);
  }
  return { ...result, catalog: await resolveCatalog(JSON.parse(JSON.stringify(result.stored))) };
}

/** Returns the messages of the validation issues that reject the last document, by path. */
export async function getIssuesByPath(...documents) {
  const error = await applyDocuments(...documents).then(
    () => new Error('The catalog was accepted.'),
    (rejection) => rejection,
  );
  if (error.code !== 'invalid_catalog') throw error;
  return Object.fromEntries(error.errors.map(({ path, message }) => [path, message]));
}

export const buildTypeDocument = (shape) => ({ contracts: { C: { T: { sentBy: 'any', ...shape } } } });

/** Returns a function from a body's JSON text to `ok` or `code: message`. */
export async function createBodyValidator(shape) {
  const { catalog } = await applyDocuments(buildTypeDocument(shape));
  const { validateBody } = catalog.contracts.get('C').types.get('T');
  return (body) => captureOutcome(() => validateBody(body));
}

export function captureOutcome(work) {
  try {
    work();
    return 'ok';
  } catch (error) {
    if (error.name !== 'ParleyError') throw error;
    return `${error.code}: ${error.message}`;
  }
}

export const getSchemaIssue = async (shape) =>
  (await getIssuesByPath(buildTypeDocument(shape)))['contracts.C.T.schema'];

/** Asserts that the schema accepts each of `valid` and rejects each of `invalid` as `invalid_body`. */
export async function expectResults(shape, valid, invalid) {
  const check = await createBodyValidator(shape);
  const getResult = (body) => [body, check(JSON.stringify(body)).split(':')[0]];
  expect([...valid, ...invalid].map(getResult)).toEqual([
    ...valid.map((body) => [body, 'ok']),
    ...invalid.map((body) => [body, 'invalid_body']),
  ]);
}
