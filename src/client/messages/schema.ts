import type { StandardSchemaV1 } from '@standard-schema/spec';
import { isStandardSchema } from '../../catalog/definitions.ts';
import { ParleyError } from '../../protocol/errors.ts';

export type SchemaResult = StandardSchemaV1.Result<unknown>;

/** A plain JSON Schema accepts every value here: the broker enforces it, and the library bundles no validator. */
export function runSchema(schema: unknown, value: unknown): SchemaResult | Promise<SchemaResult> {
  return isStandardSchema(schema) ? schema['~standard'].validate(value) : { value };
}

/** Returns the schema's output, or throws `invalid_body` with the path of each validation error. */
export function getSchemaOutput(result: SchemaResult, label: string): unknown {
  if (!result.issues) return result.value;
  const errors = result.issues.slice(0, 10).map(({ path = [], message }) => ({
    path: path.map((segment) => String(typeof segment === 'object' ? segment.key : segment)).join('.'),
    message,
  }));
  const issueList = errors.map(({ path, message }) => (path ? `${path}: ${message}` : message)).join('; ');
  throw new ParleyError('invalid_body', `${label} does not match its schema (${issueList}).`, { errors });
}
