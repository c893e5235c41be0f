import { randomUUID } from 'node:crypto';
import { registerSchema, type SchemaObject, unregisterSchema } from '@hyperjump/json-schema/draft-2020-12';
import { type CompiledSchema, compile, getSchema, interpret } from '@hyperjump/json-schema/experimental';
import * as Instance from '@hyperjump/json-schema/instance/experimental';
import type { ValidateFunction } from 'ajv';
import { compilePattern, type Pattern } from '../pattern.ts';
import { createAjvCompiler, estimateWeight } from './ajv-evaluator.ts';
import { applicatorKeywords, bindDelegate, type Delegate, DIALECT_URI } from './hyperjump-keywords.ts';
import { ViolationCollector } from './hyperjump-violations.ts';
import { filterKeywords, isObject, mapSubschemas, type Schema } from './keywords.ts';
import { buildDocument, type Definitions } from './normalize.ts';
import type { Evaluator } from './violation.ts';

/** Hyperjump's cost relative to ajv's, including a second pass to explain an invalid body. */
const INTERPRETER_OVERHEAD = 8;

/**
 * Compiles a schema whose `unevaluatedProperties` or `unevaluatedItems` needs annotations, which ajv collects wrongly.
 * Hyperjump evaluates the applicators and ajv the assertions, so numbers, patterns and formats have one implementation.
 * Hyperjump retrieves nothing, since normalized references are all to `#/$defs`.
 */
export async function compileWithHyperjump(definitions: Definitions): Promise<(hasLongNumbers: boolean) => Evaluator> {
  const assertions: Schema[] = [];
  const assertionIndexes = new Map<string, number>();
  const patternSources = new Set<string>();
  // Hyperjump evaluates an `if` again for `then` and for `else`, and they can nest.
  let conditionCount = 0;

  function extractAssertions(schema: Schema): Schema {
    if (!isObject(schema)) return schema;
    if ('if' in schema) conditionCount++;
    for (const source of Object.keys(schema.patternProperties ?? {})) patternSources.add(source);
    const applicators = mapSubschemas(
      filterKeywords(schema, (keyword) => applicatorKeywords.has(keyword)),
      extractAssertions,
    );
    const ownAssertions = filterKeywords(schema, (keyword) => !applicatorKeywords.has(keyword));
    if (Object.keys(ownAssertions).length === 0) return applicators;
    const key = JSON.stringify(ownAssertions);
    const index = assertionIndexes.getOrInsertComputed(key, () => assertions.push(ownAssertions) - 1);
    return { assertions: index, ...applicators };
  }

  const compiled = await compileDocument(buildDocument(definitions.map(extractAssertions)) as SchemaObject);

  return (hasLongNumbers) => {
    let weight = estimateWeight(definitions);
    const delegate = createDelegate(assertions, patternSources, hasLongNumbers, (pattern) => {
      weight += pattern.weight;
    });
    const bound = bindDelegate(compiled, delegate);
    return {
      weight: weight * INTERPRETER_OVERHEAD * 3 ** conditionCount,
      findViolations(value) {
        const instance = Instance.fromJs(value as Parameters<typeof Instance.fromJs>[0]);
        if (interpret(bound, instance).valid) return undefined;
        const collector = new ViolationCollector(delegate);
        interpret(bound, instance, { plugins: [collector] });
        return collector.violations;
      },
    };
  };
}

async function compileDocument(document: SchemaObject): Promise<CompiledSchema> {
  const uri = `parley://schema/${randomUUID()}`;
  registerSchema(document, uri, DIALECT_URI);
  try {
    return await compile(await getSchema(uri));
  } finally {
    unregisterSchema(uri);
  }
}

function createDelegate(
  assertions: Schema[],
  patternSources: Set<string>,
  hasLongNumbers: boolean,
  onPattern: (pattern: Pattern) => void,
): Delegate {
  const compileSchema = createAjvCompiler(hasLongNumbers, onPattern);
  const validators = assertions.map((schema) => compileSchema([schema]));
  const patterns = new Map([...patternSources].map((source) => [source, compilePattern(source)]));
  for (const pattern of patterns.values()) onPattern(pattern);
  return {
    findViolations(index, instance) {
      const validate = validators[index] as ValidateFunction;
      const context = hasLongNumbers ? (getLocation(instance) as Parameters<ValidateFunction>[1]) : undefined;
      return validate(Instance.value(instance), context) ? undefined : (validate.errors ?? []);
    },
    testPattern: (source, text) => (patterns.get(source) as Pattern).test(text),
  };
}

/** Returns the container and key by which the exact keywords find the source text of a number. */
function getLocation({ parent, pointer }: Instance.JsonNode): { parentData?: unknown; parentDataProperty?: string } {
  if (!parent) return {};
  if (parent.type === 'array') {
    return { parentData: Instance.value(parent), parentDataProperty: pointer.slice(pointer.lastIndexOf('/') + 1) };
  }
  return {
    parentData: Instance.value(parent.parent as Instance.JsonNode),
    parentDataProperty: Instance.value<string>(parent.children[0] as Instance.JsonNode),
  };
}
