import pRetry from 'p-retry';
import type { Deployer } from '../../broker/deploy/deployer.ts';
import { isInfrastructureError, isProblem } from '../../protocol/errors.ts';
import { getInvocationDeadline } from './deadline.ts';

/** A change of `Revision` forces an Update. Without it, the resource was created before owners were recorded. */
type Revisioned = { Revision?: string };

/** The properties of the two custom resources. CloudFormation turns numbers into strings, so `Definition` is JSON. */
export type CatalogProperties = Revisioned & { Bucket: string; Key: string };
export type ActivationProperties = Revisioned & { Queue: string; Definition: string };

interface ResourceRequest<Type, Properties> {
  RequestType: 'Create' | 'Update' | 'Delete';
  ResourceType: Type;
  ResourceProperties: Properties;
  OldResourceProperties?: Properties;
  ResponseURL: string;
  StackId: string;
  RequestId: string;
  LogicalResourceId: string;
  PhysicalResourceId?: string;
}

type CatalogRequest = ResourceRequest<'Custom::ParleyCatalog', CatalogProperties>;
type ActivationRequest = ResourceRequest<'Custom::ParleyActivation', ActivationProperties>;
export type InstallRequest = CatalogRequest | ActivationRequest;

type ReadAsset = (bucket: string, key: string) => Promise<string | undefined>;
type Handler = (request: InstallRequest, context: Parameters<typeof getInvocationDeadline>[0]) => Promise<void>;

/** CloudFormation accepts a response of at most 4,096 bytes, and JSON escaping expands a character to at most 6. */
const MAX_REASON_LENGTH = 550;
const RESPONSE_RESERVE_MS = 20_000;

/**
 * Handles the custom resources of a broker's catalog and activations. It responds even on failure, since a deploy would
 * otherwise hang.
 */
export function createInstaller(deployer: Deployer, readAsset: ReadAsset, firstRetryDelayMs = 1000): Handler {
  async function installCatalog(request: CatalogRequest, signal: AbortSignal): Promise<void> {
    // Open conversations need their definitions for as long as the tables are there.
    if (request.RequestType === 'Delete') return;
    const { Bucket, Key } = request.ResourceProperties;
    // The policy allows only this asset, so the previous document is known from the deployment record alone.
    const text = await readAsset(Bucket, Key);
    if (text === undefined) throw new Error(`The catalog is not at s3://${Bucket}/${Key}.`);
    const previous = request.OldResourceProperties;
    const isUntracked = previous !== undefined && previous.Revision === undefined;
    await deployer.deployCatalog(
      { id: Key, previousId: previous?.Key, document: JSON.parse(text), isUntracked },
      signal,
    );
  }

  function installActivation(request: ActivationRequest, signal: AbortSignal): Promise<void> {
    const { Queue, Definition, Revision } = request.ResourceProperties;
    const resource = {
      owner: `${request.StackId} ${request.LogicalResourceId} ${getPhysicalId(request)}`,
      queue: Queue,
    };
    if (request.RequestType === 'Create') return deployer.createActivation(resource, JSON.parse(Definition), signal);
    if (request.RequestType === 'Update') return deployer.updateActivation(resource, JSON.parse(Definition), signal);
    const untrackedTarget = Revision === undefined ? JSON.parse(Definition).target : undefined;
    return deployer.deleteActivation(resource, untrackedTarget, signal);
  }

  /**
   * A recent IAM policy change may not have propagated, so every error is retried except a rejection of the request
   * itself.
   */
  async function installWithRetries(request: InstallRequest, timeoutMs: number): Promise<void> {
    const shouldRetry = ({ error }: { error: Error }): boolean => !isProblem(error) || isInfrastructureError(error);
    // Lambda resumes unfinished work in the next invocation, where the signal stops it from overwriting the rollback.
    const controller = new AbortController();
    const { signal } = controller;
    const timeout = Promise.withResolvers<never>();
    const timer = setTimeout(() => {
      controller.abort(new Error(`The installer timed out after ${timeoutMs} ms.`));
      timeout.reject(signal.reason);
    }, timeoutMs);
    const install = (): Promise<void> =>
      request.ResourceType === 'Custom::ParleyCatalog'
        ? installCatalog(request, signal)
        : installActivation(request, signal);
    try {
      await Promise.race([
        pRetry(install, { retries: 5, minTimeout: firstRetryDelayMs, shouldRetry, signal }),
        timeout.promise,
      ]);
    } finally {
      clearTimeout(timer);
    }
  }

  return async (request, context) => {
    let failure: string | undefined;
    try {
      await installWithRetries(request, getInvocationDeadline(context) - RESPONSE_RESERVE_MS - Date.now());
    } catch (error) {
      failure = formatFailure(error);
      console.error(JSON.stringify({ level: 'ERROR', resource: request.LogicalResourceId, error: failure }));
    }
    await sendResponse(request, failure);
  };
}

function formatFailure(error: unknown): string {
  if (!isProblem(error)) return String(error);
  const omittedIssues = (error.errors ?? []).filter(({ message }) => !error.message.includes(message));
  return [error.message, ...omittedIssues.map(({ path, message }) => `${path}: ${message}`)].join(' ');
}

/** It never changes, so CloudFormation rolls an Update back with another Update, and never with a Delete. */
function getPhysicalId(request: InstallRequest): string {
  if (request.PhysicalResourceId) return request.PhysicalResourceId;
  if (request.ResourceType === 'Custom::ParleyCatalog') return 'catalog';
  // A stack that returns to 0.1.0 replaces, and so deactivates, a resource whose id has another form.
  const { Queue, Definition } = request.ResourceProperties;
  try {
    return `${Queue}/${JSON.parse(Definition).target}`;
  } catch {
    return Queue;
  }
}

async function sendResponse(request: InstallRequest, failure: string | undefined): Promise<void> {
  const { StackId, RequestId, LogicalResourceId } = request;
  const response = {
    Status: failure === undefined ? 'SUCCESS' : 'FAILED',
    Reason: failure?.slice(0, MAX_REASON_LENGTH),
    PhysicalResourceId: getPhysicalId(request),
    StackId,
    RequestId,
    LogicalResourceId,
  };
  // Bytes, so that fetch adds no Content-Type: the URL was signed without one.
  const body = Buffer.from(JSON.stringify(response));
  await pRetry(
    async () => {
      const httpResponse = await fetch(request.ResponseURL, { method: 'PUT', body, signal: AbortSignal.timeout(4000) });
      if (!httpResponse.ok) throw new Error(`CloudFormation rejected the response with status ${httpResponse.status}.`);
    },
    { retries: 3, minTimeout: 250 },
  );
}
