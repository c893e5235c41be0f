import { quoteText } from '../../../protocol/errors.ts';
import { findDuplicateKey, measureValue } from '../../../protocol/json-scan.ts';
import { hasLongNumber, withNumberSource } from '../number-source.ts';
import { loadPatternEngine } from '../pattern.ts';
import { runWithinBudget, TIMED_OUT, type Validator } from '../time-budget.ts';
import { createAjvEvaluator } from './ajv-evaluator.ts';
import { loadFormats } from './formats.ts';
import type { Schema } from './keywords.ts';
import { normalizeSchema } from './normalize.ts';
import { SchemaError } from './schema-index.ts';
import { resolveUnevaluated } from './unevaluated.ts';
import { describeViolations, type Evaluator } from './violation.ts';

/**
 * A validation takes at most the schema's weight times the body's length in steps. Above this, it runs under a timeout.
 */
const MAX_UNINTERRUPTIBLE_WORK = 4_000_000;

type EvaluatorFactory = (hasLongNumbers: boolean) => Evaluator;

/** Loads the libraries that `schema` needs, and no others. The validator compiles on first use. */
export async function loadJsonValidator(schema: Schema): Promise<Validator> {
  // A stored schema may be one that an earlier release accepted in error. Its catalog must still load.
  const createEvaluator = await loadEvaluatorFactory(schema).catch((error: unknown) =>
    error instanceof SchemaError ? error : Promise.reject(error),
  );
  if (createEvaluator instanceof SchemaError) return () => describeSchemaError(createEvaluator);
  const evaluators: { long?: Evaluator; short?: Evaluator } = {};
  return (value, text) => {
    // Parsers disagree on which duplicate key wins, so a handler might read the value that was not validated.
    if (measureValue(text, 0).keyCount !== countKeys(value))
      return `has the key ${quoteText(findDuplicateKey(text) ?? '')} twice`;
    const numberMode = hasLongNumber(text) ? 'long' : 'short';
    try {
      evaluators[numberMode] ??= createEvaluator(numberMode === 'long');
    } catch (error) {
      if (error instanceof SchemaError) return describeSchemaError(error);
      throw error;
    }
    const { findViolations, weight } = evaluators[numberMode];
    const isInterruptible = weight * text.length > MAX_UNINTERRUPTIBLE_WORK;
    const evaluate = () => runWithinBudget(isInterruptible, text.length, () => findViolations(value));
    const violations = numberMode === 'long' ? withNumberSource(value, text, evaluate) : evaluate();
    if (violations === TIMED_OUT) {
      // The timeout may have left RE2's tables partly written, so the evaluator is discarded.
      evaluators[numberMode] = undefined;
      return violations;
    }
    return violations && describeViolations(violations, 'body');
  };
}

function describeSchemaError({ message }: SchemaError): string {
  return `cannot be validated until its schema is corrected and applied: ${message}`;
}

export async function loadEvaluatorFactory(schema: Schema): Promise<EvaluatorFactory> {
  const schemaText = JSON.stringify(schema);
  await loadFormats(schemaText);
  if (schemaText.includes('"pattern')) await loadPatternEngine();
  // Most schemas cannot need Hyperjump, and so are not normalized until a body is sent.
  if (!schemaText.includes('"unevaluated')) {
    return (hasLongNumbers) => createAjvEvaluator(normalizeSchema(schema), hasLongNumbers);
  }
  const definitions = normalizeSchema(schema);
  const resolved = resolveUnevaluated(definitions);
  if (resolved) return (hasLongNumbers) => createAjvEvaluator(resolved, hasLongNumbers);
  return (await import('./hyperjump-evaluator.ts')).compileWithHyperjump(definitions);
}

function countKeys(node: unknown): number {
  if (typeof node !== 'object' || node === null) return 0;
  const children = Array.isArray(node) ? node : Object.values(node);
  let keyCount = Array.isArray(node) ? 0 : children.length;
  for (const child of children) keyCount += countKeys(child);
  return keyCount;
}
