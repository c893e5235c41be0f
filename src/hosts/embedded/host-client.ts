import { sendRequest, type TransportOptions } from '../../http/client/transport.ts';

/** One call to a route under `/local` of the embedded host at `base`: a POST if there is a `body`. Not retried. */
export async function callHost<Result>(
  base: URL,
  route: string,
  { body, ...options }: TransportOptions & { body?: object } = {},
): Promise<Result> {
  const request = {
    method: body ? 'POST' : 'GET',
    url: new URL(`/local/${route}`, base),
    headers: {},
    repeatable: !body,
  };
  return JSON.parse(await sendRequest({ ...request, body: body && JSON.stringify(body) }, { retries: 0, ...options }));
}
