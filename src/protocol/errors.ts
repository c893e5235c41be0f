import { closest, distance } from 'fastest-levenshtein';
import { limits } from './limits.ts';

/** The properties of an error code on which retry logic depends. The HTTP status only selects the response. */
interface ErrorFlags {
  /** The same call can succeed later with no change by the caller or an operator. */
  transient?: true;
  /** The broker, its storage or the network failed. */
  serverFailure?: true;
  /** The error can result from an outdated cached catalog, so it is confirmed against the current catalog. */
  catalogDependent?: true;
  /** The request conflicts with stored state, which a concurrent duplicate of the request may have written. */
  stateConflict?: true;
}

/** Every stable error code, with its HTTP status and its flags. */
const ERROR_CODES = {
  malformed_json: { status: 400 },
  invalid_request: { status: 400 },
  invalid_catalog: { status: 400 },
  forbidden: { status: 403, catalogDependent: true },
  unknown_route: { status: 404, catalogDependent: true },
  unknown_service: { status: 404, catalogDependent: true },
  unknown_queue: { status: 404, catalogDependent: true },
  unknown_contract: { status: 404, catalogDependent: true },
  unknown_conversation: { status: 404, catalogDependent: true },
  unknown_message: { status: 404, catalogDependent: true },
  unknown_group: { status: 404, catalogDependent: true },
  unknown_peer: { status: 404, catalogDependent: true },
  method_not_allowed: { status: 405 },
  conversation_exists: { status: 409, stateConflict: true },
  conversation_ended: { status: 409, stateConflict: true },
  conversation_open: { status: 409, stateConflict: true },
  peer_ended: { status: 409, stateConflict: true },
  lifetime_expired: { status: 409, stateConflict: true },
  idempotency_mismatch: { status: 409, stateConflict: true },
  lock_lost: { status: 409, stateConflict: true },
  group_locked: { status: 409, stateConflict: true },
  write_refused: { status: 409, stateConflict: true },
  not_blocked: { status: 409, stateConflict: true },
  stale_epoch: { status: 409, stateConflict: true },
  limit_exceeded: { status: 413 },
  contract_not_accepted: { status: 422, catalogDependent: true },
  contract_required: { status: 422, catalogDependent: true },
  unknown_type: { status: 422, catalogDependent: true },
  type_required: { status: 422, catalogDependent: true },
  wrong_sender: { status: 422, catalogDependent: true },
  invalid_body: { status: 422, catalogDependent: true },
  invalid_reply: { status: 422, catalogDependent: true, stateConflict: true },
  invalid_target_group: { status: 422, catalogDependent: true },
  busy: { status: 429, transient: true },
  internal: { status: 500, transient: true, serverFailure: true },
  storage_failed: { status: 500, serverFailure: true },
  unavailable: { status: 503, transient: true, serverFailure: true },
} as const satisfies Record<string, ErrorFlags & { status: number }>;

export type ProblemCode = keyof typeof ERROR_CODES;

/** The HTTP status of each error code. */
export const problemStatus = Object.fromEntries(
  Object.entries(ERROR_CODES).map(([code, { status }]) => [code, status]),
) as Record<ProblemCode, number>;

function hasFlag(code: ProblemCode, flag: keyof ErrorFlags): boolean {
  // An error from a newer copy of the library can have a code that is not in the table.
  const flags: (ErrorFlags & { status: number }) | undefined = ERROR_CODES[code];
  return flags?.[flag] ?? false;
}

/** One validation error in a request or a catalog. */
export interface ValidationIssue {
  path: string;
  message: string;
}

export interface ParleyErrorOptions {
  errors?: ValidationIssue[];
  cause?: unknown;
  /** Default: true for `unavailable` and `internal`. */
  mayHaveApplied?: boolean;
  retried?: boolean;
  throttled?: boolean;
}

/** The error of every failed call. */
export class ParleyError extends Error {
  override readonly name = 'ParleyError';
  readonly code: ProblemCode;
  readonly status: number;
  readonly errors: ValidationIssue[] | undefined;
  /** True if the same call can succeed later. It depends only on `code`. */
  readonly transient: boolean;
  /** False if the call certainly changed nothing. */
  readonly mayHaveApplied: boolean;
  /** The broker has used up its storage retries, so a client that retries at once only multiplies the load. */
  readonly retried: boolean;
  /** The response came from API Gateway or Lambda instead of the broker, as it does when they throttle a call. */
  readonly throttled: boolean;

  constructor(code: ProblemCode, detail: string, options: ParleyErrorOptions = {}) {
    super(detail, options);
    this.code = code;
    this.status = problemStatus[code];
    this.errors = options.errors;
    this.transient = hasFlag(code, 'transient');
    this.mayHaveApplied = options.mayHaveApplied ?? (code === 'unavailable' || code === 'internal');
    this.retried = options.retried ?? false;
    this.throttled = options.throttled ?? false;
  }

  /** A copy with these fields changed and the others preserved. */
  with({ message = this.message, ...changes }: ParleyErrorOptions & { message?: string }): ParleyError {
    const { errors, cause, mayHaveApplied, retried, throttled } = this;
    const original = { errors, mayHaveApplied, retried, throttled, ...(cause !== undefined && { cause }) };
    return new ParleyError(this.code, message, { ...original, ...changes });
  }
}

/**
 * Compares `error.name` instead of using `instanceof`, since an application and its host may each load a copy of the
 * library.
 */
export function isProblem(error: unknown, ...codes: ProblemCode[]): error is ParleyError {
  if (!(error instanceof Error) || error.name !== 'ParleyError') return false;
  return codes.length === 0 || codes.includes((error as ParleyError).code);
}

export function isTransient(error: unknown): boolean {
  return isProblem(error) && hasFlag(error.code, 'transient');
}

export function isServerFailure(error: unknown): boolean {
  return isProblem(error) && hasFlag(error.code, 'serverFailure');
}

export function isCatalogDependent(error: unknown): boolean {
  return isProblem(error) && hasFlag(error.code, 'catalogDependent');
}

export function isStateConflict(error: unknown): boolean {
  return isProblem(error) && hasFlag(error.code, 'stateConflict');
}

export function isThrottled(error: unknown): boolean {
  return isProblem(error) && error.throttled;
}

/** True if the network, the broker or its storage failed, and false if the broker rejected the request itself. */
export function isInfrastructureError(error: unknown): boolean {
  return isTransient(error) || isServerFailure(error);
}

const MAX_CAUSE_DEPTH = 4;
const MAX_AGGREGATED_ERRORS = 5;

/** The error's message, followed by its `errors` and its chain of `cause`s. It never throws. */
export function getErrorMessage(error: unknown, depth = 0): string {
  try {
    if (!(error instanceof Error)) return typeof error === 'object' ? JSON.stringify(error) : String(error);
    // The message of a ParleyError already includes as much of its cause as a caller may see.
    if (isProblem(error) || depth === MAX_CAUSE_DEPTH) return error.message;
    const formatInner = (inner: unknown): string => formatError(inner, depth + 1);
    const aggregated =
      error instanceof AggregateError ? error.errors.slice(0, MAX_AGGREGATED_ERRORS).map(formatInner) : [];
    const { cause } = error;
    const isCauseNew = cause !== undefined && !error.message.includes(getErrorMessage(cause, depth + 1) || '\0');
    const parts = [error.message, aggregated.length > 0 && `[${aggregated.join('; ')}]`];
    return [...parts, isCauseNew && `(cause: ${formatInner(cause)})`].filter(Boolean).join(' ');
  } catch {
    return Object.prototype.toString.call(error);
  }
}

/** The result of `getErrorMessage`, preceded by the error's name. */
export function formatError(error: unknown, depth = 0): string {
  return error instanceof Error ? `${error.name}: ${getErrorMessage(error, depth)}` : getErrorMessage(error, depth);
}

export function createLimitError(limit: keyof typeof limits, description: string, remedy: string): ParleyError {
  return new ParleyError('limit_exceeded', `${description}, past the limit ${limit} of ${limits[limit]}. ${remedy}`);
}

/** Quotes, escapes and truncates user-supplied text for use in an error message. */
export function quoteText(text: string): string {
  return JSON.stringify(text.length > 140 ? `${text.slice(0, 140)}…` : text);
}

/** A sentence, with a leading space, that suggests the candidate closest to `name`. Empty if none is close. */
export function formatSuggestion(name: string, candidates: Iterable<string>): string {
  const candidatesByLowerCase = new Map(Array.from(candidates, (candidate) => [candidate.toLowerCase(), candidate]));
  if (candidatesByLowerCase.size === 0) return '';
  const lowerCaseName = name.slice(0, limits.nameLength).toLowerCase();
  const nearest = closest(lowerCaseName, [...candidatesByLowerCase.keys()]);
  if (distance(lowerCaseName, nearest) > Math.max(2, lowerCaseName.length / 3)) return '';
  return ` Did you mean ${quoteText(candidatesByLowerCase.get(nearest) ?? nearest)}?`;
}
