/** Drafts are numbered so that they compare in order of publication. */
export type Draft = 4 | 6 | 7 | 2019 | 2020;

export const LATEST_DRAFT: Draft = 2020;

export const draftNames: Record<Draft, string> = {
  4: 'draft-04',
  6: 'draft-06',
  7: 'draft-07',
  2019: 'draft 2019-09',
  2020: 'draft 2020-12',
};

const draftsByUri = new Map<string, Draft>([
  ['json-schema.org/draft-04/schema', 4],
  ['json-schema.org/draft-06/schema', 6],
  ['json-schema.org/draft-07/schema', 7],
  ['json-schema.org/draft/2019-09/schema', 2019],
  ['json-schema.org/draft/2020-12/schema', 2020],
  ['json-schema.org/schema', LATEST_DRAFT],
]);
const OPENAPI_DIALECT = /^spec\.openapis\.org\/oas\/3\.[12]\/dialect\/[\w-]+$/;

/** Returns the draft that a `$schema` value names, or `undefined` if it names none. */
export function findDraft(schemaUri: unknown): Draft | undefined {
  const name = String(schemaUri).replace(/^https?:\/\/|#$/g, '');
  return OPENAPI_DIALECT.test(name) ? 2020 : draftsByUri.get(name);
}
