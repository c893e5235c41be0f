// A model of the requests that CloudFormation sends to custom resources:
// - Resources are created and updated in dependency order, after the provider's policy and code, in a rollback too.
// - A resource whose properties are unchanged gets no request.
// - An Update that returns another physical id is a replacement. The old id is deleted in the cleanup.
// - A rollback sends an Update with the properties swapped to each resource that was updated in place, even if that
//   failed. Its cleanup deletes each resource that was created, even if that failed, and each replacement.
// - A failed Delete in a cleanup is retried.
import { isDeepStrictEqual } from 'node:util';

export interface Resource {
  type: 'Custom::ParleyCatalog' | 'Custom::ParleyActivation';
  properties: Record<string, string>;
}

export interface Template {
  /** By logical id, in dependency order. */
  resources: Map<string, Resource>;
  /** Updates the provider's code and policy, if they are in this stack. */
  updateProvider?(): void;
}

/** `beforeWrite` and `afterWrite` fail the installer's call. `otherResource` fails the deploy before that call. */
export type FailureKind = 'otherResource' | 'beforeWrite' | 'afterWrite';

export interface DeployOptions {
  /** An index past the last request fails the deploy after every custom resource has succeeded. */
  failure?: { requestIndex: number; kind: FailureKind };
  /** Every request is delivered twice. */
  repeatsRequests?: boolean;
  /** The first attempt at each Delete in a cleanup fails. */
  cleanupFailure?: Exclude<FailureKind, 'otherResource'>;
  /** Runs between the failure and the rollback. */
  beforeRollback?(): Promise<void>;
}

/** Fails a deploy after every custom resource has succeeded. */
export const LATE_FAILURE = { failure: { requestIndex: 99, kind: 'otherResource' } } as const;

export interface ProviderResponse {
  Status: 'SUCCESS' | 'FAILED';
  Reason?: string;
  PhysicalResourceId: string;
}

export type Provider = (request: object, failure?: FailureKind) => Promise<ProviderResponse>;

export interface DeployResult {
  status: 'COMPLETE' | 'ROLLBACK_COMPLETE' | 'ROLLBACK_FAILED';
  /** Why the provider failed a request that had no injected failure. */
  reason?: string;
}

type Instance = Resource & { logicalId: string; physicalId?: string };

export class ModelStack {
  readonly #name: string;
  readonly #provider: Provider;
  #template: Template = { resources: new Map() };
  #instances = new Map<string, Instance>();
  #requestCount = 0;

  constructor(name: string, provider: Provider) {
    this.#name = name;
    this.#provider = provider;
  }

  /** Creates or updates the stack. */
  async deploy(template: Template, options: DeployOptions = {}): Promise<DeployResult> {
    const next = new Map<string, Instance>();
    const created: Instance[] = [];
    const updated: [previous: Instance, attempted: Instance][] = [];
    let requestIndex = 0;
    let reason: string | undefined;

    template.updateProvider?.();
    for (const [logicalId, resource] of template.resources) {
      const previous = this.#instances.get(logicalId);
      const instance = { ...previous, ...resource, logicalId };
      next.set(logicalId, instance);
      if (isDeepStrictEqual(previous?.properties, resource.properties)) continue;
      const failure = options.failure?.requestIndex === requestIndex++ ? options.failure.kind : undefined;
      if (failure === 'otherResource') break;
      const response = await this.#send(previous ? 'Update' : 'Create', instance, options, previous, failure);
      if (!previous || response.Status === 'SUCCESS') instance.physicalId = response.PhysicalResourceId;
      if (previous && previous.physicalId === instance.physicalId) updated.push([previous, instance]);
      else created.push(instance);
      if (response.Status === 'FAILED' && !failure) reason = response.Reason;
      if (response.Status === 'FAILED' || failure) break;
    }

    if (!options.failure && reason === undefined) {
      const obsolete = [...this.#instances.values()].filter(
        ({ logicalId, physicalId }) => next.get(logicalId)?.physicalId !== physicalId,
      );
      [this.#template, this.#instances] = [template, next];
      await this.#deleteAll(obsolete, options);
      return { status: 'COMPLETE' };
    }

    await options.beforeRollback?.();
    this.#template.updateProvider?.();
    for (const [previous, attempted] of updated) {
      const response = await this.#send('Update', previous, options, attempted);
      if (response.Status === 'FAILED') return { status: 'ROLLBACK_FAILED', reason: response.Reason };
      if (response.PhysicalResourceId !== previous.physicalId) created.push({ ...attempted });
      previous.physicalId = response.PhysicalResourceId;
    }
    await this.#deleteAll(created, options);
    return { status: 'ROLLBACK_COMPLETE', reason };
  }

  async delete(options: DeployOptions = {}): Promise<void> {
    await this.deploy({ resources: new Map() }, { ...options, failure: undefined });
  }

  async #deleteAll(instances: Instance[], options: DeployOptions): Promise<void> {
    for (const instance of instances.toReversed()) {
      if (options.cleanupFailure) await this.#send('Delete', instance, {}, undefined, options.cleanupFailure);
      const { Status, Reason } = await this.#send('Delete', instance, options);
      if (Status === 'FAILED') throw new Error(`The Delete of ${instance.logicalId} failed: ${Reason}`);
    }
  }

  async #send(
    RequestType: string,
    instance: Instance,
    { repeatsRequests }: DeployOptions,
    previous?: Instance,
    failure?: FailureKind,
  ): Promise<ProviderResponse> {
    const request = {
      RequestType,
      RequestId: `request-${++this.#requestCount}`,
      StackId: this.#name,
      LogicalResourceId: instance.logicalId,
      PhysicalResourceId: instance.physicalId,
      ResourceType: instance.type,
      ResourceProperties: instance.properties,
      OldResourceProperties: previous?.properties,
    };
    const response = await this.#provider(request, failure);
    if (repeatsRequests) await this.#provider(request, failure);
    return response;
  }
}
