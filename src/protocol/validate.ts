import type * as z from 'zod';
import { formatSuggestion, ParleyError, quoteText, type ValidationIssue } from './errors.ts';
import { isLimitMessage } from './limit-messages.ts';

const MAX_REPORTED_ISSUES = 20;

const PARSE_OPTIONS: z.core.ParseContext<z.core.$ZodIssue> = {
  error: (issue) => (issue.code === 'invalid_type' && issue.input === undefined ? 'is required' : undefined),
};

/** Returns the parsed `value`, or throws a `ParleyError` that lists each validation issue by its path. */
export function parseInput<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
  subject: string,
): z.output<Schema> {
  const parsed = schema.safeParse(value, PARSE_OPTIONS);
  if (parsed.success) return parsed.data;
  const limitIssue = parsed.error.issues.find(({ message }) => isLimitMessage(message));
  if (limitIssue)
    throw new ParleyError('limit_exceeded', `${formatPath(limitIssue.path) || `The ${subject}`} ${limitIssue.message}`);
  const errors = toValidationIssues(parsed.error, schema).slice(0, MAX_REPORTED_ISSUES);
  const summary = errors.map(({ path, message }) => (path ? `${path}: ${message}` : message)).join('; ');
  throw new ParleyError('invalid_request', `The ${subject} is not valid. ${summary}`, { errors });
}

/** The issue for an unknown field suggests the most similar field name in `schema`. */
function toValidationIssues(error: z.ZodError, schema: z.ZodType): ValidationIssue[] {
  return error.issues.flatMap((issue) => {
    if (issue.code !== 'unrecognized_keys') return [{ path: formatPath(issue.path), message: issue.message }];
    const fieldNames = listFieldNames(schema, issue.path);
    return issue.keys.slice(0, MAX_REPORTED_ISSUES).map((key) => ({
      path: formatPath([...issue.path, key.slice(0, 140)]),
      message: `unknown field ${quoteText(key)}.${formatSuggestion(key, fieldNames)}`,
    }));
  });
}

export function formatPath(path: readonly PropertyKey[]): string {
  return path
    .map((segment, index) => (typeof segment === 'number' ? `[${segment}]` : `${index ? '.' : ''}${String(segment)}`))
    .join('');
}

function listFieldNames(schema: z.ZodType, path: readonly PropertyKey[]): string[] {
  const { innerType, element, shape } = schema.def as {
    innerType?: z.ZodType;
    element?: z.ZodType;
    shape?: Record<PropertyKey, z.ZodType>;
  };
  if (innerType) return listFieldNames(innerType, path);
  const [segment, ...rest] = path;
  if (segment === undefined) return Object.keys(shape ?? {});
  const childSchema = element ?? shape?.[segment];
  return childSchema ? listFieldNames(childSchema, rest) : [];
}
