import { setTimeout as sleep } from 'node:timers/promises';
import type { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import type { Broker } from '../../broker/broker.ts';
import { createConsoleApp } from '../../console/server.ts';
import { addInterruptRoute } from '../../http/interrupts.ts';
import { createApp } from '../../http/server/server.ts';
import type { BrokerEvent } from '../../ports/events.ts';
import type { BrokerOptions } from '../../ports/ports.ts';
import type { AdminApi } from '../../protocol/admin-api.ts';
import type { BrokerApi } from '../../protocol/broker-api.ts';
import { toMs } from '../../protocol/duration.ts';
import { safeNameSchema } from '../../protocol/fields.ts';
import { parseInput } from '../../protocol/validate.ts';
import { guardCallback } from '../../util/callbacks.ts';
import { BackgroundTasks } from './background-tasks.ts';
import { disposeAll } from './cleanup.ts';
import { type Clock, createSystemClock } from './clock.ts';
import {
  type Application,
  assignHandlers,
  buildCatalogDocument,
  type Hosted,
  type QueueAssignment,
} from './handlers/application.ts';
import type { HostedFunction } from './handlers/invoke-function.ts';
import { noSiblings, registerHost } from './handlers/siblings.ts';
import { TargetRegistry } from './handlers/target-registry.ts';
import { logErrors } from './report.ts';
import { withAbortablePeerPolls, withAbortableReceives } from './server/abort-long-polls.ts';
import { addDirectRoutes } from './server/direct-routes.ts';
import { listenOnLoopback } from './server/listener.ts';
import { addTargetRoutes } from './server/target-routes.ts';
import { installApplication } from './startup.ts';
import type { Engine } from './storage/engine.ts';
import { openStorage, type StorageOptions } from './storage/open-storage.ts';
import { wireBroker } from './wiring.ts';

const SWEEP_INTERVAL_MS = 60_000;
const CONSOLE_REFRESH_MS = 2000;
const HANDLER_GRACE_MS = 5000;

export interface HostOptions extends Application, StorageOptions {
  /** The broker's name, which is required to call peers. */
  name?: string;
  /** Default: any free port. */
  port?: number;
  /** Targets by name, for activations that are set through `admin`. */
  functions?: Record<string, HostedFunction>;
  /** Default: unexpected errors go to the console. If it throws or rejects, that error is logged. */
  report?(event: BrokerEvent): void;
  /** Changes the broker's options, or wraps its ports to watch them or make them fail. */
  wrapPorts?(ports: BrokerOptions): BrokerOptions;
  /** Default: the system clock. A caller that passes a clock must also call `sweep`. */
  clock?: Clock;
}

export interface Host extends AsyncDisposable {
  url: string;
  /** Direct access, with no HTTP in between. */
  api: BrokerApi;
  admin: AdminApi;
  broker: Broker;
  /** For another broker in this process, such as a direct client's. */
  ports: BrokerOptions;
  /** A client of the engine that holds the broker's tables. The user's tables can be created there too. */
  dynamodb: DynamoDBClient;
  /** Undefined if the host uses an engine that was already running. */
  engine: Engine | undefined;
  /** Hosts a handler and activates its queue, replacing the queue's previous handler. */
  activate(hosted: Hosted): Promise<void>;
  sweep(): void;
  /** Resolves when no activation, reader, scheduled event or sweep is running or queued. */
  settle(): Promise<void>;
  close(): Promise<void>;
}

/** Runs the whole broker in this process, on loopback. */
export async function startHost(options: HostOptions = {}): Promise<Host> {
  const cleanup = new AsyncDisposableStack();
  let closing: Promise<void> | undefined;
  const close = (): Promise<void> => (closing ??= disposeAll(cleanup));
  try {
    return { ...(await assembleHost(options, cleanup)), close, [Symbol.asyncDispose]: close };
  } catch (error) {
    await close().catch((cause: unknown) => console.error('Parley could not clean up after a failed start:', cause));
    throw error;
  }
}

async function assembleHost(
  options: HostOptions,
  cleanup: AsyncDisposableStack,
): Promise<Omit<Host, 'close' | typeof Symbol.asyncDispose>> {
  const { clock = createSystemClock() } = options;
  const report = guardCallback('report', options.report ?? logErrors);
  const assignments = assignHandlers(options.handlers ?? []);
  const document = buildCatalogDocument(options);
  const storage = await openStorage(options, cleanup);
  const listener = await listenOnLoopback(options.port ?? 0);
  const background = new BackgroundTasks(report);
  cleanup.defer(async () => {
    background.stop();
    await Promise.all([
      listener.close(),
      Promise.race([background.waitUntilIdle(), sleep(HANDLER_GRACE_MS, null, { ref: false })]),
    ]);
  });
  cleanup.defer(() => clock.stop());

  const siblings = storage.address.shared ? await registerHost(storage.store, listener.url, cleanup) : noSiblings;
  const targets = new TargetRegistry(siblings, () => ({ api, url: listener.url, signal: background.stopping }));
  for (const [name, run] of Object.entries(options.functions ?? {})) targets.register(name, { run });
  const wiring = wireBroker({
    name: parseInput(safeNameSchema.optional(), options.name, "broker's name"),
    store: storage.store,
    blobs: storage.blobs,
    clock,
    background,
    report,
    wrapPorts: options.wrapPorts,
    targets,
  });
  const { broker, ports, sweep } = wiring;
  const { admin } = broker;
  const api: BrokerApi = withAbortableReceives(background.stopping, broker.api);

  function registerAssignment({ handler, activation }: QueueAssignment): void {
    targets.register(activation.target, { run: handler, timeoutMs: toMs(activation.timeout) });
  }
  async function activate(hosted: Hosted): Promise<void> {
    for (const assignment of assignHandlers([hosted])) {
      registerAssignment(assignment);
      await admin.setActivation(assignment.queue, assignment.activation);
    }
  }

  assignments.forEach(registerAssignment);
  await installApplication({ broker, document, assignments, targets, siblings, report });
  sweep();
  if (!options.clock) {
    const sweepTimer = setInterval(sweep, SWEEP_INTERVAL_MS);
    cleanup.defer(() => clearInterval(sweepTimer));
  }

  // Peer polling never ends, so it is not a background task, which `settle` would wait for.
  const peerPolling = options.name === undefined ? undefined : broker.pollPeers(background.stopping);
  cleanup.defer(() => {
    background.stop();
    return peerPolling;
  });

  const peerApi = withAbortablePeerPolls(background.stopping, broker.peerApi);
  const app = createApp({
    broker: { api: withAbortableReceives(background.stopping, broker.api), admin, peerApi },
    report,
    configure: addInterruptRoute,
  });
  addDirectRoutes(app, wiring, options.clock ? undefined : storage.address);
  addTargetRoutes(app, targets);
  app.route('/', createConsoleApp({ admin, about: { broker: 'Embedded host', refreshMs: CONSOLE_REFRESH_MS } }));
  listener.serve(app);
  const { client: dynamodb, engine } = storage;
  const settle = (): Promise<void> => background.waitUntilIdle();
  return { url: listener.url, api, admin, broker, ports, dynamodb, engine, activate, sweep, settle };
}
