import { _, Ajv2020, type CodeKeywordDefinition, str, type ValidateFunction } from 'ajv/dist/2020.js';
import { EXACT_KEYWORDS, LONG_NUMBER_KEYWORDS } from '../exact-keywords.ts';
import { compilePattern, type Pattern } from '../pattern.ts';
import { applyAjvWorkarounds } from './ajv-workarounds.ts';
import { assertedFormats } from './formats.ts';
import { buildDocument, type Definitions } from './normalize.ts';
import type { Evaluator } from './violation.ts';

/** Some of the formats take quadratic time, so every long body is validated under a timeout. */
const MIN_WEIGHT = 1000;
const UNBOUNDED_WORK = /"\$ref"|"format":"(url|regex|idn-hostname|idn-email)"/;

/** Returns the maximum steps that `definitions` take for each character of a body, not counting their patterns. */
export function estimateWeight(definitions: Definitions): number {
  const source = JSON.stringify(definitions);
  return UNBOUNDED_WORK.test(source) ? Infinity : MIN_WEIGHT + source.length;
}

/** `definitions` comes from `resolveUnevaluated`. `hasLongNumbers` enables `LONG_NUMBER_KEYWORDS`. */
export function createAjvEvaluator(definitions: Definitions, hasLongNumbers: boolean): Evaluator {
  let weight = estimateWeight(definitions);
  const compileSchema = createAjvCompiler(hasLongNumbers, (pattern) => {
    weight += pattern.weight;
  });
  const validate = compileSchema(definitions);
  return { weight, findViolations: (value) => (validate(value) ? undefined : (validate.errors ?? [])) };
}

/** Returns a function that compiles normalized schemas, with exact numbers, linear-time patterns and formats. */
export function createAjvCompiler(
  hasLongNumbers: boolean,
  onPattern: (pattern: Pattern) => void,
): (definitions: Definitions) => ValidateFunction {
  const regExp = (source: string) => {
    const pattern = compilePattern(source);
    onPattern(pattern);
    return pattern;
  };
  const ajv = new Ajv2020({
    meta: false,
    validateSchema: false,
    logger: false,
    // Includes `strictNumbers`, with which 1e999 is no number to ajv, and so is within every maximum.
    strict: false,
    ownProperties: true,
    code: { regExp: Object.assign(regExp, { code: 'compilePattern' }), optimize: false, process: capErrorCount },
  });
  // ajv's own tracking of evaluated properties and items gives wrong results, and nothing here reads it.
  ajv.opts.unevaluated = false;
  const keywords = [
    ...EXACT_KEYWORDS,
    ...(hasLongNumbers ? LONG_NUMBER_KEYWORDS : []),
    formatKeyword,
    unevaluatedKeyword,
  ];
  for (const definition of keywords) ajv.removeKeyword(definition.keyword as string).addKeyword(definition);
  return (definitions) => ajv.compile(buildDocument(definitions.map(applyAjvWorkarounds)));
}

/** ajv keeps the errors of every alternative that it tried, which for recursive ones is 500 MB a second. */
function capErrorCount(code: string): string {
  return code.replace(/(?<=[;}]validate\d+\.errors = vErrors)(?=;)/g, '?.slice(-20) ?? null');
}

const formatKeyword: CodeKeywordDefinition = {
  keyword: 'format',
  type: ['number', 'string'],
  error: { message: ({ params, data }) => _`${params.describeFailure}(${data})` },
  code(context) {
    const { gen, data, it, schema: name } = context;
    const format = assertedFormats.get(name);
    if (!format) return;
    const describeFailure = (value: unknown) =>
      [`must match format "${name}"`, format.requirement?.(value) ?? []].flat().join(', ');
    context.setParams({ describeFailure: gen.scopeValue('func', { ref: describeFailure }) });
    const test = gen.scopeValue('func', { ref: format.test });
    const location = _`{parentData: ${it.parentData}, parentDataProperty: ${it.parentDataProperty}}`;
    const call = format.type === 'number' ? _`${test}(${data}, ${location})` : _`${test}(${data})`;
    context.fail(_`typeof ${data} === ${format.type} && !${call}`);
  },
};

/** Its value is the list of allowed property names that `resolveUnevaluated` computes. */
const unevaluatedKeyword: CodeKeywordDefinition = {
  keyword: 'unevaluatedProperties',
  type: 'object',
  error: {
    message: () => str`must NOT have unevaluated properties`,
    params: ({ params }) => _`{additionalProperty: ${params.name}}`,
  },
  code(context) {
    const allowedNames = new Set<string>(context.schema);
    const findUnevaluated = (object: object) => Object.keys(object).find((name) => !allowedNames.has(name));
    const { gen, data } = context;
    const name = gen.const('name', _`${gen.scopeValue('func', { ref: findUnevaluated })}(${data})`);
    context.setParams({ name });
    context.fail(_`${name} !== undefined`);
  },
};
