import type { ClientConfig } from './adapters/aws-sdk/clients.ts';
import { type Broker, createBroker } from './broker/broker.ts';
import { type Connection, type ConnectionOptions, createConnection } from './client/connection.ts';
import { createAwsPorts } from './hosts/aws/ports.ts';
import type { AwsSettings } from './hosts/aws/settings.ts';

export type { AwsSettings } from './hosts/aws/settings.ts';

export type DirectOptions = ConnectionOptions &
  (
    | (ClientConfig & {
        /** The broker's tables, bucket and scheduler queue. Default: the environment that `broker.grantDirect` sets. */
        settings?: AwsSettings;
        url?: undefined;
      })
    /** An embedded host on this machine. */
    | { url: string }
  );

/**
 * A connection that runs the broker's transactions in this process, directly on its tables. It has full access to the
 * broker.
 */
export function connect({ timeout, ...options }: DirectOptions = {}): Connection {
  if (options.url !== undefined) return createConnection(connectToEmbeddedHost(options.url), { timeout });
  const { settings, url: _, ...config } = options;
  return createConnection(createBroker(createAwsPorts(settings, config)), { timeout });
}

/** The first call fetches the storage address from the host, so that `connect` stays synchronous. */
function connectToEmbeddedHost(url: string): Pick<Broker, 'api' | 'admin'> {
  let brokerPromise: Promise<Broker> | undefined;
  const createEmbeddedBroker = async (): Promise<Broker> => {
    const { createDirectPorts } = await import('./hosts/embedded/direct/ports.ts');
    return createBroker(await createDirectPorts(url));
  };
  const getBroker = (): Promise<Broker> => {
    brokerPromise ??= createEmbeddedBroker().catch((error: unknown) => {
      brokerPromise = undefined;
      throw error;
    });
    return brokerPromise;
  };
  const createForwardingProxy = <Member extends 'api' | 'admin'>(member: Member): Broker[Member] =>
    new Proxy({} as Broker[Member], {
      get: (_, method) =>
        method === 'then' || typeof method === 'symbol'
          ? undefined
          : async (...args: unknown[]) => {
              const target = (await getBroker())[member];
              return Reflect.apply(Reflect.get(target, method) as () => unknown, target, args);
            },
    });
  return { api: createForwardingProxy('api'), admin: createForwardingProxy('admin') };
}
