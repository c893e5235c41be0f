import * as z from 'zod';
import {
  createLimitError,
  isInfrastructureError,
  ParleyError,
  type ProblemCode,
  problemStatus,
  quoteText,
} from '../protocol/errors.ts';
import { limits } from '../protocol/limits.ts';

export const PROBLEM_CONTENT_TYPE = 'application/problem+json';

/** An RFC 9457 problem document, with the stable `code` and the path of each validation error. */
export const problemDocumentSchema = z.object({
  type: z.string(),
  title: z.string(),
  status: z.int(),
  code: z.string(),
  detail: z.string(),
  errors: z.array(z.object({ path: z.string(), message: z.string() })).optional(),
  mayHaveApplied: z.boolean().optional().describe('False if the call certainly changed nothing.'),
  retried: z.boolean().optional().describe('The broker has already retried its storage for several seconds.'),
});

export function serializeProblem(problem: ParleyError): string {
  const { code, status, message: detail, errors, mayHaveApplied, retried } = problem;
  const title = code.replaceAll('_', ' ').replace(/^./, (initial) => initial.toUpperCase());
  const outcome = isInfrastructureError(problem) && { mayHaveApplied, retried };
  return JSON.stringify({ type: `urn:parley:problem:${code}`, title, status, code, detail, errors, ...outcome });
}

export function createProblemResponse(problem: ParleyError, headers: Record<string, string> = {}): Response {
  const { code, status } = problem;
  const retryHeaders = code === 'busy' || code === 'unavailable' ? { 'retry-after': '1' } : undefined;
  return new Response(serializeProblem(problem), {
    status,
    headers: { 'content-type': PROBLEM_CONTENT_TYPE, ...retryHeaders, ...headers },
  });
}

export function createRequestSizeError(maxBytes: number = limits.requestBytes): ParleyError {
  const limit = maxBytes === limits.commitBytes ? 'commitBytes' : 'requestBytes';
  return createLimitError(limit, 'The request is too large', 'Send fewer or smaller messages in one call.');
}

const LAMBDA_THROTTLE_ADVICE =
  "Try again. If it persists, Lambda may be throttling the broker's functions: check the account's concurrency quota.";

/** The error code and advice for each status that API Gateway or another proxy returns without a problem document. */
const GATEWAY_ERRORS: Record<number, [ProblemCode, string]> = {
  401: ['forbidden', "Check the caller's AWS credentials."],
  403: ['forbidden', "Check the caller's AWS credentials and region, and that it was granted this service or queue."],
  404: ['unknown_route', "Check the broker's URL."],
  405: ['method_not_allowed', "Check the broker's URL."],
  408: ['unavailable', 'Try again.'],
  413: ['limit_exceeded', 'Send fewer or smaller messages in one call.'],
  429: ['busy', "Try again. If it persists, raise the API's rate limit."],
  500: ['unavailable', LAMBDA_THROTTLE_ADVICE],
  503: ['unavailable', LAMBDA_THROTTLE_ADVICE],
};

/** API Gateway returns the same status for a Lambda throttle and a crashed function: 500, or 503 from an HTTP API. */
const THROTTLE_STATUSES = [429, 500, 503];

/** Converts an unsuccessful response to an error. `status` is used only if `text` is not a problem document. */
export function parseErrorResponse(status: number, text: string): ParleyError {
  const document = tryParseJson(text);
  const problem = problemDocumentSchema.safeParse(document).data;
  if (problem && Object.hasOwn(problemStatus, problem.code)) {
    const { errors, mayHaveApplied, retried } = problem;
    return new ParleyError(problem.code as ProblemCode, problem.detail, { errors, mayHaveApplied, retried });
  }
  if (status >= 300 && status < 400) {
    return new ParleyError('unknown_route', `The URL redirects (${status}). Use the broker's own URL.`);
  }
  const [code, advice] =
    GATEWAY_ERRORS[status] ??
    (status >= 500 ? ['unavailable', 'Try again.'] : ['invalid_request', 'Check the request.']);
  // `quoteText` also cuts off the session token that API Gateway echoes after a wrong signature.
  const quotedMessage = quoteText(String(document?.message ?? document?.Message ?? problem?.detail ?? text));
  const throttled = THROTTLE_STATUSES.includes(status);
  return new ParleyError(code, `The call failed with status ${status} ${quotedMessage}. ${advice}`, { throttled });
}

function tryParseJson(text: string): Record<string, unknown> | null {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}
