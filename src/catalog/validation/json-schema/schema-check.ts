import { Ajv2020 } from 'ajv/dist/2020.js';
import { getErrorMessage, quoteText } from '../../../protocol/errors.ts';
import { assertExactNumbers } from '../exact-keywords.ts';
import { findForeignEscape } from '../pattern.ts';
import { runWithinBudget, TIMED_OUT } from '../time-budget.ts';
import { draftNames, findDraft } from './drafts.ts';
import { isObject, isSchema, mapSubschemas, type SchemaObject, validationKeywords } from './keywords.ts';
import { findIntendedFormat, findIntendedKeyword } from './misspelling.ts';
import { normalizeSchema } from './normalize.ts';
import { SchemaError, type SchemaNode } from './schema-index.ts';
import { getEffectiveKeywords, upgradeKeywords } from './upgrade.ts';
import { loadEvaluatorFactory } from './validator.ts';
import { describeViolations } from './violation.ts';

const CIRCULAR_REFERENCES = 'its references are circular, or take too long to resolve';

/** Returns why `schema` cannot be applied. A stored schema is not checked again, so these rules may get stricter. */
export async function findJsonSchemaError(schema: unknown): Promise<string | undefined> {
  if (!isSchema(schema)) return 'it must be a JSON Schema, which is an object. For an XSD, set `format` to xml';
  try {
    normalizeSchema(schema, checkNode);
    const { findViolations } = (await loadEvaluatorFactory(schema))(true);
    const probe = runWithinBudget(true, 0, () => [null, {}, [], '', 0].map((value) => findViolations(value)));
    return probe === TIMED_OUT ? CIRCULAR_REFERENCES : undefined;
  } catch (error) {
    return error instanceof RangeError ? CIRCULAR_REFERENCES : getErrorMessage(error);
  }
}

function checkNode(node: SchemaNode): void {
  const path = `schema${node.pointer}`;
  const schema = node.schema as SchemaObject;
  const keywords = getEffectiveKeywords(node);
  if (schema.$schema !== undefined && findDraft(schema.$schema) === undefined) {
    const supported = Object.values(draftNames).join(', ');
    throw new SchemaError(`"$schema" is ${quoteText(String(schema.$schema))}, but it must name one of ${supported}`);
  }
  if ('$async' in schema) throw new SchemaError('"$async" is not JSON Schema');
  checkNames(schema, path);
  for (const keyword of Object.keys(keywords)) {
    const { draft } = node.resource;
    const since = validationKeywords.get(keyword)?.since ?? draft;
    if (since <= draft) continue;
    throw new SchemaError(
      `"${keyword}" at ${path} would have no effect in ${draftNames[draft]}. Remove it, or set "$schema" to ${draftNames[since]} or later`,
    );
  }
  checkValues(keywords, path);
}

function checkNames(schema: SchemaObject, path: string): void {
  for (const keyword of Object.keys(schema)) {
    const intended = findIntendedKeyword(keyword);
    if (intended === undefined) continue;
    throw new SchemaError(
      `${quoteText(keyword)} is not a JSON Schema keyword, at ${path}; start your own with "x-". Did you mean "${intended}"?`,
    );
  }
  const intended = typeof schema.format === 'string' ? findIntendedFormat(schema.format) : undefined;
  if (intended === undefined) return;
  throw new SchemaError(
    `unknown format ${quoteText(String(schema.format))} at ${path}; start your own with "x-". Did you mean "${intended}"?`,
  );
}

let metaValidator: Ajv2020 | undefined;

/** Checks the values of one schema object's keywords, and not its subschemas. */
function checkValues(keywords: SchemaObject, path: string): void {
  const shallow = mapSubschemas(keywords, () => true);
  const upgraded = upgradeKeywords(shallow);
  metaValidator ??= new Ajv2020({ logger: false });
  if (!metaValidator.validateSchema({ ...upgraded, dependencies: shallow.dependencies })) {
    throw new SchemaError(`it is not a JSON Schema, since it ${describeViolations(metaValidator.errors ?? [], path)}`);
  }
  if (typeof (keywords.nullable ?? false) !== 'boolean') {
    throw new SchemaError(`"nullable" at ${path} must be true or false`);
  }
  assertExactNumbers('const', keywords.const);
  assertExactNumbers('enum', keywords.enum);
  const patterns = [
    keywords.pattern,
    ...Object.keys(isObject(keywords.patternProperties) ? keywords.patternProperties : {}),
  ];
  for (const pattern of patterns.filter((value) => typeof value === 'string')) {
    const foreignEscape = findForeignEscape(pattern);
    if (foreignEscape === undefined) continue;
    throw new SchemaError(
      `the pattern ${quoteText(pattern)} at ${path} has ${foreignEscape}, which in JavaScript would match only the letter ${foreignEscape[1]}`,
    );
  }
}
