import { randomUUID } from 'node:crypto';
import { formatError, ParleyError } from './errors.ts';

type ErrorReporter = (event: { event: 'error'; during: string; error: string }) => void;

/** Logs an unexpected exception under a random reference. The returned message has the reference and no details. */
export function reportInternalError(report: ErrorReporter, during: string, cause: unknown): ParleyError {
  const reference = randomUUID();
  const frames = (cause as Error | undefined)?.stack?.match(/\n {4}at .*/g)?.join('') ?? '';
  report({ event: 'error', during: `${during} (${reference})`, error: formatError(cause) + frames });
  const detail = `The broker failed, and the request may or may not have applied. Its log has the cause under ${reference}.`;
  return new ParleyError('internal', detail, { cause });
}
