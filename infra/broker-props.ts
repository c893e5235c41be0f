import type { Duration } from 'aws-cdk-lib';
import type { ServiceDefinition } from '../src/catalog/define.ts';
import type { CatalogDocument } from '../src/protocol/catalog-document.ts';
import type { FunctionOptions } from './functions/functions.ts';
import type { GatewayOptions } from './gateway/gateway.ts';
import type { MonitoringOptions } from './monitoring/monitoring.ts';
import type { NetworkOptions } from './network/network.ts';
import type { StorageOptions } from './storage/storage.ts';

export interface BrokerProps
  extends StorageOptions,
    NetworkOptions,
    FunctionOptions,
    GatewayOptions,
    MonitoringOptions {
  /** The services to build the catalog from. Set either this or `catalog`. */
  readonly services?: readonly ServiceDefinition[];
  /** The catalog as a document, such as `await loadCatalogFile(path)`. Default: an empty one, to be applied later. */
  readonly catalog?: CatalogDocument;
  /**
   * The number of partitions in the index of timers and pending sends, 4 to 32. It is added to the catalog, and cannot
   * be lowered. Default: 4.
   */
  readonly dueShards?: number;
  /** Other brokers, added to the catalog. Requires `name`. */
  readonly peers?: CatalogDocument['peers'];
  /**
   * The peers that host each remote service. Such a service may stay in `services`, where it contributes only its
   * contracts.
   */
  readonly routes?: CatalogDocument['routes'];
  /**
   * The broker's name for its peers, API and metrics. Must be unique in the app. Default: derived from the construct's
   * path.
   */
  readonly name?: string;
  /** How long the status of a closed conversation is retained. Default: 30 days. */
  readonly keepStatus?: Duration;
}
