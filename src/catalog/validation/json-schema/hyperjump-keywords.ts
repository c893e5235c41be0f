import * as Browser from '@hyperjump/browser';
import { hasSchema, registerSchema } from '@hyperjump/json-schema/draft-2020-12';
import {
  addKeyword,
  type CompiledSchema,
  defineVocabulary,
  loadDialect,
  type SchemaDocument,
  Validation,
  type ValidationContext,
} from '@hyperjump/json-schema/experimental';
import * as Instance from '@hyperjump/json-schema/instance/experimental';
import type { Violation } from './violation.ts';

// A private dialect, so that an application that uses the library in this process sees no change. It has the library's
// applicators, and replaces the keywords that would compare doubles or run a backtracking regular expression.

export const DIALECT_URI = 'parley://dialect/schema';

/** What the dialect's keywords call. It is separate from the compiled schema so that a timeout can discard it. */
export interface Delegate {
  /** `index` is the value of an `assertions` keyword. */
  findViolations(index: number, instance: Instance.JsonNode): Violation[] | undefined;
  testPattern(source: string, text: string): boolean;
}

type SchemaBrowser = Browser.Browser<SchemaDocument>;

const libraryKeywords = `allOf anyOf oneOf not if then else dependentSchemas properties propertyNames prefixItems items
  contains minContains maxContains unevaluatedItems unevaluatedProperties`.split(/\s+/);

/** The keywords that the dialect evaluates. All others go under `assertions`. */
export const applicatorKeywords = new Set([...libraryKeywords, '$ref', 'patternProperties', 'additionalProperties']);

const getKeywordId = (keyword: string): string => `parley://dialect/keyword/${keyword}`;

addKeyword<number>({
  id: getKeywordId('assertions'),
  compile: async (schema) => Browser.value<number>(schema),
  interpret: (index, instance, context) => getDelegate(context).findViolations(index, instance) === undefined,
});

addKeyword<[source: string, schemaUri: string][]>({
  id: getKeywordId('patternProperties'),
  simpleApplicator: true,
  async compile(schema, ast) {
    const patterns: [string, string][] = [];
    for await (const [source, subschema] of Browser.entries(schema)) {
      patterns.push([source, await Validation.compile(subschema as SchemaBrowser, ast, schema)]);
    }
    return patterns;
  },
  interpret: (patterns, instance, context) =>
    patterns.every(([source, schemaUri]) =>
      validateProperties(schemaUri, instance, context, (name) => getDelegate(context).testPattern(source, name)),
    ),
});

addKeyword<{ names: Set<string>; patterns: string[]; schemaUri: string }>({
  id: getKeywordId('additionalProperties'),
  simpleApplicator: true,
  async compile(schema, ast, parent) {
    const { properties = {}, patternProperties = {} } = Browser.value<Record<string, object>>(parent);
    const schemaUri = await Validation.compile(schema, ast, parent);
    return { names: new Set(Object.keys(properties)), patterns: Object.keys(patternProperties), schemaUri };
  },
  interpret({ names, patterns, schemaUri }, instance, context) {
    const isAdditional = (name: string) =>
      !names.has(name) && !patterns.some((source) => getDelegate(context).testPattern(source, name));
    return validateProperties(schemaUri, instance, context, isAdditional);
  },
});

function validateProperties(
  schemaUri: string,
  instance: Instance.JsonNode,
  context: ValidationContext & { evaluatedProperties?: Set<string> },
  isSelected: (name: string) => boolean,
): boolean {
  if (Instance.typeOf(instance) !== 'object') return true;
  for (const [nameNode, valueNode] of Instance.entries(instance)) {
    const name = Instance.value<string>(nameNode);
    if (!isSelected(name)) continue;
    if (!Validation.interpret(schemaUri, valueNode, context)) return false;
    context.evaluatedProperties?.add(name);
  }
  return true;
}

/** The library passes the AST to every keyword, so the delegate is a property of it. */
export function bindDelegate({ schemaUri, ast }: CompiledSchema, delegate: Delegate): CompiledSchema {
  return { schemaUri, ast: Object.assign({ delegate }, ast) };
}

const getDelegate = ({ ast }: ValidationContext): Delegate => (ast as unknown as { delegate: Delegate }).delegate;

defineVocabulary(DIALECT_URI, {
  ...Object.fromEntries(libraryKeywords.map((keyword) => [keyword, `https://json-schema.org/keyword/${keyword}`])),
  $ref: 'https://json-schema.org/keyword/ref',
  $defs: 'https://json-schema.org/keyword/definitions',
  assertions: getKeywordId('assertions'),
  patternProperties: getKeywordId('patternProperties'),
  additionalProperties: getKeywordId('additionalProperties'),
});
loadDialect(DIALECT_URI, { [DIALECT_URI]: true });
// Schemas were validated when they were applied, so the meta-schema is empty.
if (!hasSchema(DIALECT_URI)) registerSchema({}, DIALECT_URI, DIALECT_URI);
