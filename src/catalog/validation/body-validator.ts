import type { BodyShape } from '../../protocol/catalog-document.ts';
import { ParleyError } from '../../protocol/errors.ts';
import { validateJson } from '../../protocol/exact-json.ts';
import type { JsonText } from '../../protocol/fields.ts';
import type { Schema } from './json-schema/keywords.ts';
import { TIMED_OUT, type Validator } from './time-budget.ts';

/**
 * Loads the libraries that `shapes` need, and returns a factory of body validators. `subject` starts each error
 * message.
 */
export async function loadBodyValidatorFactory(
  shapes: BodyShape[],
): Promise<(shape: BodyShape, subject: string) => (body: JsonText) => void> {
  const validators = new Map<BodyShape, Validator | undefined>();
  for (const shape of new Set(shapes)) validators.set(shape, await loadValidator(shape));

  return (shape, subject) => {
    const validate = validators.get(shape);
    return (body) => {
      const value = validateJson(body, subject);
      const error = findFormatError(shape, value) ?? validate?.(value, body);
      if (error === TIMED_OUT) {
        const remedy = 'Send fewer or smaller bodies, or simplify the patterns and recursion in the schema.';
        throw new ParleyError('limit_exceeded', `${subject} took too long to validate. ${remedy}`);
      }
      if (error) throw new ParleyError('invalid_body', `${subject} ${error}.`);
    };
  };
}

async function loadValidator(shape: BodyShape): Promise<Validator | undefined> {
  const { format, schema } = shape;
  if (format === 'xml') {
    const xml = await import('./xml.ts');
    await xml.loadXmlEngine();
    return xml.createXmlValidator(shape);
  }
  if (schema === undefined) return undefined;
  return (await import('./json-schema/validator.ts')).loadJsonValidator(schema as Schema);
}

function findFormatError({ format = 'json' }: BodyShape, value: unknown): string | undefined {
  if (format === 'json') return undefined;
  if (format === 'empty') return value === null ? undefined : 'must be omitted, since its format is empty';
  if (format === 'binary') {
    const isBase64 = typeof value === 'string' && value.length % 4 === 0 && /^[A-Za-z0-9+/]*={0,2}$/.test(value);
    return isBase64 || value === null ? undefined : 'must be a string of padded base64, since its format is binary';
  }
  return typeof value === 'string' ? undefined : `must be a string, since its format is ${format}`;
}

/** Returns why `schema` is unusable, or `undefined`. This is stricter and slower than compiling it for a send. */
export async function findSchemaError({ format = 'json', schema }: BodyShape): Promise<string | undefined> {
  if (format === 'binary' || format === 'empty') return `the ${format} format takes no schema`;
  if (format !== 'xml') return (await import('./json-schema/schema-check.ts')).findJsonSchemaError(schema);
  return (await import('./xml.ts')).findXsdError(schema);
}
