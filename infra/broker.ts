import { Names } from 'aws-cdk-lib';
import type { Metric } from 'aws-cdk-lib/aws-cloudwatch';
import type { IGrantable } from 'aws-cdk-lib/aws-iam';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import { Construct } from 'constructs';
import type { ServiceDefinition } from '../src/catalog/define.ts';
import { environmentVariables } from '../src/hosts/aws/settings.ts';
import { quoteText } from '../src/protocol/errors.ts';
import { safeNameSchema } from '../src/protocol/fields.ts';
import type { BrokerProps } from './broker-props.ts';
import { type ActivateOptions, Activation, grantDispatcherInvoke, type Target } from './custom-resources/activation.ts';
import { buildCatalogDocument, DeployedCatalog } from './custom-resources/catalog.ts';
import { Functions } from './functions/functions.ts';
import { Gateway, type HttpMethod } from './gateway/gateway.ts';
import { setBrokerEnvironment } from './grants/environment.ts';
import { allowCallingPeers } from './grants/peers.ts';
import { grantActions, grantStorage, STORAGE_PERMISSIONS } from './grants/permissions.ts';
import { grantRestore } from './grants/restore.ts';
import { type Alarms, PEER_ALARMS } from './monitoring/alarms.ts';
import { type BrokerMetricOptions, Monitoring } from './monitoring/monitoring.ts';
import { createNetwork } from './network/network.ts';
import { grantStorageKey } from './storage/encryption.ts';
import { Storage } from './storage/storage.ts';
import { registerName } from './unique-name.ts';
import { validatePositiveDuration, validateResolved } from './validation.ts';

const SERVICE_METHODS: HttpMethod[] = ['GET', 'POST'];
const QUEUE_METHODS: HttpMethod[] = ['GET', 'POST', 'PUT'];

/** One broker: its tables, functions, API, catalog and alarms. Its methods work from any stack of the app. */
export class Broker extends Construct {
  /** The name that identifies this broker to its peers. */
  readonly name: string;
  /** The URL to pass to `connect`. */
  readonly url: string;
  /** The URL at `domainName`. It contains no Region, so callers must set `region` or `AWS_REGION` to the broker's. */
  readonly domainUrl?: string;
  /** The variables that `parley-broker/direct` reads, for a container or anything else that is not a Lambda function. */
  readonly directEnvironment: Record<string, string>;
  readonly storage: Storage;
  readonly functions: Functions;
  readonly gateway: Gateway;
  readonly catalog: DeployedCatalog;
  readonly monitoring: Monitoring;
  /** The functions that call peers. They can invoke the catalog's peers that have a `role` or an API Gateway URL. */
  readonly peerCallers: IGrantable[];
  /** The `maxReaders` of each queue that was passed to `activate`. */
  private readonly maxReadersByQueue = new Map<string, number>();

  constructor(scope: Construct, id: string, props: BrokerProps = {}) {
    super(scope, id);
    const document = buildCatalogDocument(this, props);
    validateResolved('name', props.name);
    const name = parseName(props.name ?? Names.uniqueResourceName(this, { maxLength: 128, separator: '-' }));
    this.name = name;
    if (props.name !== undefined) registerName(this, name);
    validatePositiveDuration('keepStatus', props.keepStatus);
    if (props.keepStatus?.isUnresolved()) validateResolved('keepStatus', props.keepStatus.formatTokenToNumber());

    this.storage = new Storage(this, 'Storage', props);
    const environment = {
      ...this.storage.environment,
      [environmentVariables.name]: name,
      ...(props.keepStatus && { [environmentVariables.keepStatusMs]: String(props.keepStatus.toMilliseconds()) }),
    };
    const network = createNetwork(this, props, document.peers);
    const functions = new Functions(this, 'Functions', { ...props, storage: this.storage, environment, network });
    this.functions = functions;
    this.directEnvironment = { ...environment, [environmentVariables.courier]: functions.all.courier.functionName };
    this.gateway = new Gateway(this, 'Gateway', { ...props, name, functions, storage: this.storage });
    this.url = this.gateway.url;
    this.domainUrl = this.gateway.domain?.url;
    // The dispatcher sends transfers, the scheduler polls and sends handshakes, and `send` and `admin` query status.
    const { courier, clock, send, admin } = functions.all;
    this.peerCallers = [courier, clock, send, admin];
    for (const caller of this.peerCallers) allowCallingPeers(this, caller, name, document.peers);
    this.catalog = new DeployedCatalog(this, 'Catalog', document, functions.all.installer);
    const { gateway, storage } = this;
    this.monitoring = new Monitoring(this, 'Monitoring', { ...props, name, functions, gateway, storage });
    if (Object.keys(document.peers ?? {}).length > 0) this.monitoring.enableAlarms(PEER_ALARMS);
    if (props.provisionedCapacity) this.monitoring.enableAlarms(['tableThrottles']);
  }

  /** The sum of `maxReaders` over the queues that the catalog or `activate` has activated so far. */
  get maxReaderCount(): number {
    const catalogCounts = Object.values(this.catalog.document.queues ?? {}).map((queue) =>
      queue?.activation ? (queue.activation.maxReaders ?? 1) : 0,
    );
    return [...catalogCounts, ...this.maxReadersByQueue.values()].reduce((sum, count) => sum + count, 0);
  }

  /** Invokes `target` when the service has pending messages. In `pull` mode, also calls `grant` for it. */
  activate(service: ServiceDefinition | string, target: Target, options: ActivateOptions = {}): Activation {
    const queues = this.catalog.getServiceQueues(getServiceName(service));
    const queue = options.queue ?? queues[0];
    if (!queues.includes(queue)) {
      throw new Error(
        `${getServiceName(service)} does not use the queue ${quoteText(queue)}, only ${queues.join(' and ')}.`,
      );
    }
    if (this.maxReadersByQueue.has(queue) || this.catalog.document.queues?.[queue]?.activation) {
      throw new Error(`The queue ${quoteText(queue)} is already activated, and a queue can have only one target.`);
    }
    const id = `Parley${this.node.addr.slice(-8)}-${queue}`;
    const activation = new Activation(target, id, { ...options, queue, target, functions: this.functions });
    activation.node.addDependency(this.catalog.resource);
    this.maxReadersByQueue.set(queue, options.maxReaders ?? 1);
    if (options.mode === 'pull') this.grant(service, target);
    return activation;
  }

  /**
   * Lets the broker invoke a function that the catalog or an operator, rather than `activate`, sets as an activation
   * target.
   */
  allowTarget(target: Target): void {
    grantDispatcherInvoke(target, this.functions);
  }

  /** Lets the grantee act as the service and read its queues, over HTTP. A function also gets `PARLEY_URL`. */
  grant(service: ServiceDefinition | string, grantee: IGrantable): void {
    for (const queue of this.catalog.getServiceQueues(getServiceName(service))) this.grantQueue(queue, grantee);
    this.grantPath(grantee, SERVICE_METHODS, `/services/${getServiceName(service)}/*`);
  }

  /** Lets the grantee act as every service and read every queue, present and future, with a policy of constant size. */
  grantAllServices(grantee: IGrantable): void {
    this.grantPath(grantee, QUEUE_METHODS, '/queues/*');
    this.grantPath(grantee, SERVICE_METHODS, '/services/*');
  }

  /** Lets the grantee read one queue, such as one that a service has left while conversations are still open there. */
  grantQueue(queue: string, grantee: IGrantable): void {
    this.grantPath(grantee, QUEUE_METHODS, `/queues/${parseName(queue)}/*`);
  }

  /** Lets the grantee call every route under `/admin`, and so change the catalog and read any service's messages. */
  grantAdmin(grantee: IGrantable): void {
    this.grantPath(grantee, ['GET', 'POST', 'PUT', 'DELETE'], '/admin/*');
  }

  /** Lets the grantee authenticate as the peer `name`, to send and poll for that peer's messages. */
  grantPeer(name: string, grantee: IGrantable | Broker): void {
    const path = `/peers/${parseName(name)}/*`;
    for (const caller of grantee instanceof Broker ? grantee.peerCallers : [grantee]) {
      this.gateway.grantInvoke(caller, ['POST'], path);
    }
    this.monitoring.enableAlarms(PEER_ALARMS);
    if (grantee instanceof Broker) grantee.monitoring.enableAlarms(PEER_ALARMS);
  }

  /** Lets the grantee use the tables, and so act as any service. A function also gets `directEnvironment`. */
  grantDirect(grantee: IGrantable): void {
    grantStorage(grantee, this.storage, STORAGE_PERMISSIONS.direct);
    grantStorageKey(grantee, this.storage.encryptionKey);
    grantActions(grantee, ['lambda:InvokeFunction'], [this.functions.all.courier.functionArn]);
    allowCallingPeers(this, grantee, this.name, this.catalog.document.peers);
    setBrokerEnvironment(this, grantee, this.directEnvironment);
  }

  /** Lets the grantee run `parley restore`, and so read and overwrite all of the broker's data. */
  grantRestore(grantee: IGrantable): void {
    grantRestore(this, grantee);
  }

  /** Returns the enabled alarms. With `topic`, each alarm notifies it when it fires and when it clears. */
  alarms({ topic }: { topic?: ITopic } = {}): Alarms {
    if (topic) this.monitoring.addTopic(topic);
    return this.monitoring.alarms;
  }

  /** The age of the oldest pending work, in seconds. */
  metricQueueAge(options?: BrokerMetricOptions): Metric {
    return this.monitoring.metric('queue_age', options);
  }

  /** Failed processing attempts that will be retried. */
  metricFailures(options?: BrokerMetricOptions): Metric {
    return this.monitoring.metric('failed', options);
  }

  /** Failures of conversations that have exceeded `maxAttempts`. */
  metricQuarantined(options?: BrokerMetricOptions): Metric {
    return this.monitoring.metric('quarantined', options);
  }

  /** Messages that expired, or were discarded, skipped or unhandled. */
  metricSetAside(options?: BrokerMetricOptions): Metric {
    return this.monitoring.metric('set_aside', options);
  }

  /** Activations whose target could not be invoked, or returned without receiving. */
  metricActivationFailures(options?: BrokerMetricOptions): Metric {
    return this.monitoring.metric('activation_failed', options);
  }

  /** Errors that the broker caught in its own code or in a call to AWS. */
  metricErrors(options?: Omit<BrokerMetricOptions, 'queue'>): Metric {
    return this.monitoring.metric('error', options);
  }

  private grantPath(grantee: IGrantable, methods: HttpMethod[], path: string): void {
    this.gateway.grantInvoke(grantee, methods, path);
    this.gateway.grantInvoke(grantee, ['GET'], '/openapi.json');
    setBrokerEnvironment(this, grantee, { [environmentVariables.url]: this.url });
  }
}

function getServiceName(service: ServiceDefinition | string): string {
  return typeof service === 'string' ? service : service.name;
}

/**
 * Returns `name` if it is valid. Names go into IAM policies and metric searches, where `*` or a quote would change the
 * meaning.
 */
function parseName(name: string): string {
  const { error } = safeNameSchema.safeParse(name);
  if (error) throw new Error(`${quoteText(name)} is not a valid name: ${error.issues[0]?.message}.`);
  return name;
}
