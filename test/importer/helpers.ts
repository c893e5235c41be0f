import { fileURLToPath } from 'node:url';
import { expect } from 'vitest';
import { importScripts } from '../../src/importer/import-scripts.ts';

export const getFixturePath = (name) => fileURLToPath(new URL(`fixtures/${name}`, import.meta.url));

const formatFindings = (findings) => findings.map(({ line, message }) => `${line}: ${message}`);

/** Imports a script that must have no errors. */
export async function importValidScript(text, variables = {}) {
  const { catalog, notes, errors, renames } = await importScripts([{ file: 'a.sql', text }], variables);
  expect(errors).toEqual([]);
  return { catalog, renames, notes: formatFindings(notes), queues: Object.keys(catalog.queues ?? {}) };
}

/** Returns the errors of a script that must produce no catalog. */
export async function getImportErrors(text) {
  const { catalog, errors } = await importScripts([{ file: 'a.sql', text }]);
  expect(catalog).toBeUndefined();
  return formatFindings(errors);
}

/** Matches findings, in order, by their line and a substring of their message. */
export const matchFindings = (...expected) =>
  expected.map(([line, substring]) =>
    expect.toSatisfy((text) => text.startsWith(`${line}: `) && text.includes(substring), `${line}: ${substring}`),
  );
