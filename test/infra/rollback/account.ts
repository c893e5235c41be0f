// One broker, its installer and the stacks that use it.
import { createHash } from 'node:crypto';
import { vi } from 'vitest';
import { createBroker } from '../../../src/broker/broker.ts';
import { createDeployer } from '../../../src/broker/deploy/deployer.ts';
import { createInstaller } from '../../../src/hosts/aws/installer.ts';
import type { BrokerOptions } from '../../../src/ports/ports.ts';
import type { RecordStore } from '../../../src/ports/store.ts';
import type { AdminApi } from '../../../src/protocol/admin-api.ts';
import { isProblem } from '../../../src/protocol/errors.ts';
import { createMemoryStore } from '../../../test-support/memory-store.ts';
import {
  type DeployOptions,
  type DeployResult,
  type FailureKind,
  ModelStack,
  type ProviderResponse,
  type Resource,
} from './cloudformation.ts';

export const STACK_NAMES = ['Broker', 'First', 'Second'] as const;
export type StackName = (typeof STACK_NAMES)[number];
/** `released` is version 0.1.0. */
export type Version = 'released' | 'current';

export interface DeclaredActivation {
  /** The target's construct id, which determines the logical id. */
  constructId: string;
  queue: string;
  definition: { target: string; maxReaders: number };
}

export interface StackDeclaration {
  /** Only in the broker's stack. */
  catalog?: object;
  activations?: DeclaredActivation[];
  version?: Version;
  /** The value of the context key `parley:reinstall`. */
  reinstall?: string;
}

/** The behaviour of the installer of version 0.1.0, whose code a rollback of the upgrade puts back. */
async function runReleasedInstaller(admin: AdminApi, readAsset, request): Promise<ProviderResponse> {
  const { Key, Queue, Definition = '{}' } = request.ResourceProperties;
  const activation = JSON.parse(Definition);
  const isDelete = request.RequestType === 'Delete';
  const PhysicalResourceId = isDelete ? request.PhysicalResourceId : Key ? 'catalog' : `${Queue}/${activation.target}`;
  try {
    if (Key && !isDelete) await admin.applyCatalog(JSON.parse(await readAsset('assets', Key)));
    if (Queue && !isDelete) await admin.setActivation(Queue, activation);
    if (Queue && isDelete) await admin.removeActivation(Queue, { target: activation.target });
  } catch (error) {
    if (!(isDelete && isProblem(error, 'unknown_queue'))) {
      return { Status: 'FAILED', Reason: String(error), PhysicalResourceId };
    }
  }
  return { Status: 'SUCCESS', PhysicalResourceId };
}

/** After `afterWrite`, the first write applies, but its result and every later call are errors. */
function injectFailure(store: RecordStore, failure: FailureKind | undefined): RecordStore {
  let isDown = false;
  const wrapMethod =
    (method, isWrite: boolean) =>
    async (...args) => {
      if (isWrite && failure === 'afterWrite' && !isDown) await method(...args);
      isDown ||= isWrite && failure !== undefined;
      if (isDown) throw new Error('Access denied.');
      return method(...args);
    };
  const entries = Object.entries(store).map(([name, method]) => [
    name,
    wrapMethod(method, /write|transact/.test(name)),
  ]);
  return Object.fromEntries(entries);
}

export function createAccount(defaultVersion: Version = 'current') {
  const ports = {
    name: 'here',
    store: createMemoryStore(),
    invoker: {},
    scheduleEvent: async () => {},
    now: () => Date.parse('2030-01-01T00:00:00Z'),
    sleep: async () => {},
  } as unknown as BrokerOptions;
  /** The installer's code, and the one asset that its policy allows. */
  let provider: { version: Version; key: string; text: string };

  async function readAsset(_bucket: string, key: string): Promise<string> {
    if (key !== provider.key) throw new Error(`Access to ${key} is denied.`);
    return provider.text;
  }

  async function invokeInstaller(request: object, failure?: FailureKind): Promise<ProviderResponse> {
    const options = { ...ports, store: injectFailure(ports.store, failure) };
    if (provider.version === 'released') return runReleasedInstaller(createBroker(options).admin, readAsset, request);
    const responses: ProviderResponse[] = [];
    vi.stubGlobal('fetch', async (_url, { body }) => ({ ok: responses.push(JSON.parse(body)) > 0 }));
    await createInstaller(createDeployer(options), readAsset, 0)(request as never, {});
    if (responses.length !== 1) throw new Error(`The installer sent ${responses.length} responses.`);
    return responses[0];
  }

  const stacks = new Map(STACK_NAMES.map((name) => [name, new ModelStack(name, invokeInstaller)]));

  function deploy(name: StackName, declaration: StackDeclaration, options?: DeployOptions): Promise<DeployResult> {
    const { catalog, activations = [], version = defaultVersion, reinstall = '' } = declaration;
    const revision = version === 'current' && { Revision: `1:${reinstall}` };
    const resources = new Map<string, Resource>();
    let updateProvider: (() => void) | undefined;
    if (catalog) {
      const text = JSON.stringify(catalog);
      const key = createHash('sha256').update(text).digest('hex');
      resources.set('Catalog', {
        type: 'Custom::ParleyCatalog',
        properties: { Bucket: 'assets', Key: key, ...revision },
      });
      updateProvider = () => {
        provider = { version, key, text };
      };
    }
    for (const { constructId, queue, definition } of activations) {
      const properties = { Queue: queue, Definition: JSON.stringify(definition), ...revision };
      resources.set(`${constructId}${queue}`, { type: 'Custom::ParleyActivation', properties });
    }
    return stacks.get(name).deploy({ resources, updateProvider }, options);
  }

  return {
    deploy,
    deleteStack: (name: StackName, options?: DeployOptions) => stacks.get(name).delete(options),
    /** A new process, whose catalog cache is empty. */
    connect: () => createBroker(ports),
  };
}

export type Account = ReturnType<typeof createAccount>;
