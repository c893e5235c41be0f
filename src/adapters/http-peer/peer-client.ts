import { createUrlSigner, isLocalUrl, type SigningOptions } from '../../http/auth/sigv4.ts';
import { parseBaseUrl } from '../../http/client/http-client.ts';
import { sendRequest } from '../../http/client/transport.ts';
import { getContentType } from '../../http/headers.ts';
import { peerRoutes } from '../../http/routes/peer-routes.ts';
import { parseResponse } from '../../http/serialization.ts';
import type { PeerAddress } from '../../ports/peer-transport.ts';
import { ParleyError } from '../../protocol/errors.ts';
import { stringifyExact } from '../../protocol/exact-json.ts';
import type { PeerApi } from '../../protocol/peer-api.ts';
import { combineSignals } from '../../util/signals.ts';
import { createLazyLoader } from '../aws-sdk/clients.ts';

/** Bounds the whole call, including a response body that arrives slowly. */
const CALL_TIMEOUT_MS: Record<keyof PeerApi, number> = { post: 30_000, collect: 30_000, status: 5000 };

/** The peer transport over HTTP. Requests to other machines are signed. It does not retry or follow redirects. */
export function createHttpPeers(): (peer: PeerAddress) => PeerApi {
  const clients = new Map<string, PeerApi>();
  return ({ url, region, role }) =>
    clients.getOrInsertComputed(`${region} ${role} ${url}`, () =>
      createPeerClient(parseBaseUrl(url), { region, credentials: getPeerCredentials(url, region, role) }),
    );
}

function getPeerCredentials(url: string, region?: string, role?: string): SigningOptions['credentials'] {
  if (role === undefined || isLocalUrl(parseBaseUrl(url))) return undefined;
  const loadProvider = createLazyLoader(async () =>
    (await import('./assume-role.ts')).createRoleCredentials(role, region),
  );
  return async () => (await loadProvider())();
}

function createPeerClient(base: URL, signing: SigningOptions): PeerApi {
  const sign = createUrlSigner(base, signing);
  const createMethod =
    <Result>(name: keyof PeerApi) =>
    async (broker: string, request: object, { signal }: { signal?: AbortSignal } = {}): Promise<Result> => {
      const route = peerRoutes[name];
      const url = new URL(base.pathname.replace(/\/+$/, '') + route.path.replace('{broker}', broker), base);
      const body = stringifyExact(request);
      const contentType = getContentType(body);
      const call = {
        method: 'POST',
        url,
        headers: { host: url.host, 'content-type': contentType },
        body,
        repeatable: false,
      };
      const combinedSignal = combineSignals(AbortSignal.timeout(CALL_TIMEOUT_MS[name]), signal);
      const text = await sendRequest({ ...call, signal: combinedSignal }, { sign, retries: 0 });
      try {
        return parseResponse(route, text) as Result;
      } catch (cause) {
        // The response text is omitted: it is arbitrary, and this message reaches senders and logs.
        throw new ParleyError('unavailable', `The response from ${base.origin} is not Parley's. Check the URL.`, {
          cause,
        });
      }
    };
  return { post: createMethod('post'), collect: createMethod('collect'), status: createMethod('status') };
}
