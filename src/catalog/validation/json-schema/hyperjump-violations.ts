import type { EvaluationPlugin, ValidationContext } from '@hyperjump/json-schema/experimental';
import type * as Instance from '@hyperjump/json-schema/instance/experimental';
import type { Delegate } from './hyperjump-keywords.ts';
import { findMostSpecific, type Violation } from './violation.ts';

type Context = ValidationContext & {
  /** In a schema's context, those of its first failed keyword. */
  violations?: Violation[];
  /** In a keyword's context, those of its first failed subschema, or of the most specific alternative. */
  cause?: Violation[];
  hasAlternatives?: boolean;
};

const FALSE_SCHEMA = 'false schema';
const messages: Record<string, string> = {
  anyOf: 'must match a schema in anyOf',
  oneOf: 'must match exactly one schema in oneOf',
  not: 'must NOT be valid',
  contains: 'must contain the required number of valid items',
  propertyNames: 'property name must be valid',
  additionalProperties: 'must NOT have additional properties',
  unevaluatedProperties: 'must NOT have unevaluated properties',
  unevaluatedItems: 'must NOT have unevaluated items',
};
/** These fail for their own reason, and not because one subschema did. */
const aggregateKeywords = new Set(['anyOf', 'oneOf', 'not', 'contains', 'propertyNames']);

/** Records why a body is invalid. The library's own output formats keep every error, in unbounded memory. */
export class ViolationCollector implements EvaluationPlugin<Context> {
  violations: Violation[] = [];
  readonly #delegate: Delegate;

  constructor(delegate: Delegate) {
    this.#delegate = delegate;
  }

  beforeSchema(_uri: string, _instance: Instance.JsonNode, context: Context): void {
    context.violations = undefined;
  }

  beforeKeyword([id]: [string, string, unknown], _instance: Instance.JsonNode, context: Context): void {
    context.hasAlternatives = id.endsWith('/anyOf') || id.endsWith('/oneOf');
  }

  afterKeyword(
    [id, , value]: [string, string, unknown],
    instance: Instance.JsonNode,
    { cause = [] }: Context,
    valid: boolean,
    schemaContext: Context,
  ): void {
    if (valid || schemaContext.violations) return;
    const keyword = id.slice(id.lastIndexOf('/') + 1);
    schemaContext.violations =
      keyword === 'assertions'
        ? this.#delegate.findViolations(value as number, instance)?.map((violation) => ({
            ...violation,
            instancePath: getPath(instance) + violation.instancePath,
          }))
        : explainApplicator(keyword, getPath(instance), cause);
  }

  afterSchema(_uri: string, instance: Instance.JsonNode, context: Context, valid: boolean): void {
    if (valid || (context.cause && !context.hasAlternatives)) return;
    const violations = context.violations ?? [
      { keyword: FALSE_SCHEMA, instancePath: getPath(instance), message: 'boolean schema is false', params: {} },
    ];
    context.cause = context.hasAlternatives
      ? [findMostSpecific([...(context.cause ?? []), ...violations])]
      : violations;
    // The root schema ends last.
    this.violations = violations;
  }
}

function explainApplicator(keyword: string, instancePath: string, cause: Violation[]): Violation[] {
  const violation = { keyword, instancePath, message: messages[keyword], params: {} };
  if (aggregateKeywords.has(keyword)) return keyword === 'not' ? [violation] : [...cause, violation];
  const member = cause.at(-1)?.keyword === FALSE_SCHEMA && cause.at(-1)?.instancePath.slice(instancePath.length + 1);
  if (!(keyword in messages) || member === false || member === undefined || member.includes('/')) return cause;
  return [{ ...violation, params: { additionalProperty: member.replaceAll('~1', '/').replaceAll('~0', '~') } }];
}

/** The pointer of a property's name is that of its value, after an asterisk. */
const getPath = (instance: Instance.JsonNode): string => instance.pointer.replace(/^\*/, '');
