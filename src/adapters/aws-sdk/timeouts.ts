export interface Timeouts {
  requestTimeout: number;
  throwOnRequestTimeout: true;
  socketTimeout: number;
}

/**
 * By default the SDK has no timeout, and only logs an exceeded `requestTimeout` unless `throwOnRequestTimeout` is set.
 * `requestTimeout` runs until the headers arrive; `socketTimeout` covers a body that stalls.
 */
export function createTimeouts(timeoutMs: number): Timeouts {
  return { requestTimeout: timeoutMs, throwOnRequestTimeout: true, socketTimeout: timeoutMs };
}
