import { type CommandSender, createDynamoStore } from '../../../adapters/dynamodb/store.ts';
import { parseBaseUrl } from '../../../http/client/http-client.ts';
import type { Ports } from '../../../ports/ports.ts';
import { ParleyError, quoteText } from '../../../protocol/errors.ts';
import { isLoopback } from '../../../util/loopback.ts';
import { callHost } from '../host-client.ts';
import type { ChangeNotification } from '../server/direct-routes.ts';
import { openBlobStore } from '../storage/address.ts';
import { withChangeRecords } from '../storage/change-records.ts';
import { EngineConnection } from './engine-connection.ts';

const NOTIFICATION_TIMEOUT_MS = 2000;
/** The first call of a client that starts together with its host waits about 5 s for it. */
const CONNECT_RETRIES = 5;

/** Direct access to the embedded host at `hostUrl`, from any process on its machine. It survives the host's restarts. */
export async function createDirectPorts(hostUrl: string): Promise<Ports> {
  const base = parseBaseUrl(hostUrl);
  if (!isLoopback(base.hostname)) {
    throw new ParleyError(
      'invalid_request',
      `${quoteText(hostUrl)} is not on loopback, so it is not an embedded host.`,
    );
  }
  const engine = new EngineConnection(base, await callHost(base, 'storage', { retries: CONNECT_RETRIES }));
  const store = createDynamoStore(engine as CommandSender, engine.address.tables);

  // A lost notification only delays the work until the host's next sweep.
  async function notifyHost(notification: ChangeNotification): Promise<void> {
    await callHost(base, 'hints', { body: notification, timeoutMs: NOTIFICATION_TIMEOUT_MS }).catch(() => {});
  }
  const rejectInvocation = (): Promise<never> => Promise.reject(new Error('Only the host starts readers.'));
  const validateTarget = async (target: string): Promise<string | undefined> =>
    (await callHost<{ error?: string }>(base, 'check-target', { body: { target } })).error;
  return {
    store: withChangeRecords(store, (records) => notifyHost({ records })),
    blobs: {
      put: (id, text) => openBlobStore(engine.address, store).put(id, text),
      get: (id) => openBlobStore(engine.address, store).get(id),
      delete: (id) => openBlobStore(engine.address, store).delete(id),
    },
    invoker: { startReader: rejectInvocation, invokeTarget: rejectInvocation, validateTarget },
    scheduleEvent: (dueAt, event) => notifyHost({ at: dueAt, wake: event }),
    now: () => Date.now(),
  };
}
