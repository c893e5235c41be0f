import * as z from 'zod';
import { catalogDocumentSchema, type ParsedDocument } from '../protocol/catalog-document.ts';
import { formatSuggestion, ParleyError, type ValidationIssue } from '../protocol/errors.ts';
import { validateJson } from '../protocol/exact-json.ts';
import { formatPath } from '../protocol/validate.ts';
import { SECTIONS } from './stored.ts';

export interface DocumentParseResult {
  /** The definitions that match the schema, so that their remaining issues can be found in the same pass. */
  document: ParsedDocument;
  issues: ValidationIssue[];
  /** The paths of the definitions that do not match the schema, such as `queues.orders`. */
  invalidPaths: Set<string>;
}

type Path = PropertyKey[];
type PathIssue = { path: Path; message: string };

/** Validates `input` against `catalogDocumentSchema`. The result is a deep copy. */
export function parseCatalogDocument(input: unknown): DocumentParseResult {
  const json = cloneAsJson(input);
  const result = catalogDocumentSchema.safeParse(json, { error: formatZodIssue });
  const pathIssues = [
    ...findProtoKeys(json, []),
    ...(result.error?.issues ?? []).flatMap((issue) => expandZodIssue(issue, [])),
  ];
  if (result.success && pathIssues.length === 0) return { document: result.data, issues: [], invalidPaths: new Set() };

  const invalidPaths = new Set(pathIssues.map(({ path }) => path.slice(0, 2).join('.')));
  const validSections = SECTIONS.map((section) => {
    const entries = invalidPaths.has('') || invalidPaths.has(section) ? [] : Object.entries(json[section] ?? {});
    return [section, Object.fromEntries(entries.filter(([name]) => !invalidPaths.has(`${section}.${name}`)))];
  });
  const issues = pathIssues.map(({ path, message }) => ({ path: formatPath(path), message }));
  return { document: catalogDocumentSchema.parse(Object.fromEntries(validSections)), issues, invalidPaths };
}

function cloneAsJson(input: unknown): Record<string, object | undefined> {
  let text: string;
  try {
    text = JSON.stringify(input) ?? 'null';
  } catch (error) {
    const message = `it is not plain JSON: ${(error as Error).message}`;
    throw new ParleyError('invalid_catalog', `The catalog was rejected, since ${message}`, {
      errors: [{ path: '', message }],
    });
  }
  return validateJson(text, 'The catalog') as Record<string, object | undefined>;
}

/** Reports each `__proto__` key, which zod and ajv both skip silently. */
function findProtoKeys(node: unknown, path: Path): PathIssue[] {
  if (typeof node !== 'object' || node === null) return [];
  return Object.entries(node).flatMap(([key, child]) =>
    key === '__proto__'
      ? [{ path: [...path, key], message: '"__proto__" cannot be a name or a key in a catalog' }]
      : findProtoKeys(child, [...path, Array.isArray(node) ? Number(key) : key]),
  );
}

function formatZodIssue(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === 'unrecognized_keys' && issue.inst instanceof z.ZodObject) {
    // Passes the known field names to `expandZodIssue`, which builds a message for each unknown key.
    return Object.keys(issue.inst.shape).join(', ');
  }
  if (issue.code === 'invalid_value') {
    const values = issue.values.map(String);
    const suggestion = typeof issue.input === 'string' ? formatSuggestion(issue.input, values) : '';
    return `it ${issue.input === undefined ? 'is missing, and ' : ''}must be one of ${values.join(', ')}.${suggestion}`;
  }
  if (issue.code === 'too_small' && issue.origin !== 'number') return 'it must not be empty';
  if (issue.code !== 'invalid_type') return undefined;
  const typeNames: Record<string, string> = {
    record: 'a mapping',
    object: 'a mapping',
    array: 'a list',
    int: 'an integer',
    boolean: 'true or false',
  };
  return issue.input === undefined
    ? 'it is missing'
    : `it must be ${typeNames[issue.expected] ?? `a ${issue.expected}`}`;
}

function expandZodIssue(issue: z.core.$ZodIssue, parentPath: Path): PathIssue[] {
  const path = [...parentPath, ...issue.path];
  if (issue.code === 'unrecognized_keys') {
    const formatHint = (key: string) =>
      formatSuggestion(key, issue.message.split(', ')) || ` Expected one of: ${issue.message}.`;
    return issue.keys.map((key) => ({ path: [...path, key], message: `there is no such keyword.${formatHint(key)}` }));
  }
  if (issue.code === 'invalid_key') return [{ path, message: `this cannot be a name: ${issue.issues[0]?.message}` }];
  // For a union of a name and a mapping, report the issues of the option whose type matched.
  const intendedIssues =
    issue.code === 'invalid_union' &&
    issue.errors.find((option) => option.some((optionIssue) => optionIssue.path.length > 0));
  return intendedIssues
    ? intendedIssues.flatMap((optionIssue) => expandZodIssue(optionIssue, path))
    : [{ path, message: issue.message }];
}
