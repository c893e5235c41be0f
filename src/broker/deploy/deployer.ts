import { applyDeployedDocument } from '../../catalog/deploy/apply-deployed.ts';
import type { ActivationClaim, Deployment } from '../../core/records/admin-types.ts';
import { refs } from '../../core/records/keys.ts';
import type { UnitOfWork } from '../../core/transaction/unit-of-work.ts';
import type { BrokerOptions } from '../../ports/ports.ts';
import type { Activation } from '../../protocol/activation.ts';
import { findContent, updateCatalog } from '../admin/catalog.ts';
import { applyControlChanges, editControls, getControls, parseActivation } from '../admin/controls.ts';
import { runTransaction } from '../delivery/post-commit.ts';
import { deliveryHooks } from '../hooks/hooks.ts';
import { withErrorReporting } from '../operations/errors.ts';
import { type BrokerRuntime, createRuntime } from '../runtime/runtime.ts';
import { addClaim, removeClaim, syncClaims, updateClaim } from './claims.ts';

export interface CatalogResource {
  /** Identifies the content of `document`. */
  id: string;
  /** The `id` that the resource had before this update. */
  previousId?: string;
  document: unknown;
  /** The previous deploy did not maintain the deployment record, so an existing record is out of date. */
  isUntracked: boolean;
}

export interface ActivationResource {
  /** Unique among the resources of all stacks. */
  owner: string;
  queue: string;
}

/** The changes that a deploy makes. Each is one idempotent transaction, which is not started once `signal` aborts. */
export interface Deployer {
  deployCatalog(resource: CatalogResource, signal?: AbortSignal): Promise<void>;
  createActivation(resource: ActivationResource, activation: unknown, signal?: AbortSignal): Promise<void>;
  updateActivation(resource: ActivationResource, activation: unknown, signal?: AbortSignal): Promise<void>;
  /** `untrackedTarget` is the target of a resource that was created before owners were recorded. */
  deleteActivation(resource: ActivationResource, untrackedTarget?: string, signal?: AbortSignal): Promise<void>;
}

type ClaimsEdit = (claims: ActivationClaim[]) => ActivationClaim[];

const EMPTY_DEPLOYMENT: Deployment = { catalogIds: [], declaredPaths: [], claims: [] };
/** The owner of the activations in the catalog document. */
const CATALOG_OWNER = 'catalog';

export function createDeployer(options: BrokerOptions): Deployer {
  const runtime = createRuntime(options, deliveryHooks);

  /** Applies `edit` to the claims of `queue`, and removes the claims of `owner` on any other queue. */
  async function editClaims(
    { owner, queue }: ActivationResource,
    edit: ClaimsEdit,
    signal?: AbortSignal,
  ): Promise<void> {
    const changedQueues = await runTransaction(runtime, (unitOfWork) => {
      signal?.throwIfAborted();
      return writeDeployment(unitOfWork, readDeployment(unitOfWork), owner, new Map([[queue, edit]]));
    });
    await applyControlChanges(runtime, changedQueues);
  }

  const createSetter =
    (setClaim: typeof addClaim): Deployer['createActivation'] =>
    async (resource, input, signal) => {
      const activation = parseActivation(input);
      // Throws for an unknown queue.
      await runtime.catalog.getSettings(resource.queue);
      await editClaims(resource, (claims) => setClaim(claims, resource.owner, activation), signal);
    };

  return withErrorReporting<Deployer>(runtime, {
    deployCatalog: (resource, signal) => deployCatalog(runtime, resource, signal),
    createActivation: createSetter(addClaim),
    updateActivation: createSetter(updateClaim),
    deleteActivation: (resource, untrackedTarget, signal) =>
      editClaims(resource, (claims) => removeClaim(claims, resource.owner, untrackedTarget), signal),
  });
}

async function deployCatalog(runtime: BrokerRuntime, resource: CatalogResource, signal?: AbortSignal): Promise<void> {
  const { id, previousId, document, isUntracked } = resource;
  const readPrevious = (unitOfWork: UnitOfWork): Deployment => {
    // Read in both cases, since the write is conditional on the record's version.
    const deployment = readDeployment(unitOfWork);
    return isUntracked ? EMPTY_DEPLOYMENT : deployment;
  };
  const createEdit =
    (activation: Activation): ClaimsEdit =>
    (claims) => {
      const isDeclared = isUntracked || claims.some(({ owner }) => owner === CATALOG_OWNER);
      return (isDeclared ? updateClaim : addClaim)(claims, CATALOG_OWNER, activation);
    };

  await updateCatalog(runtime, false, async (base) => {
    const previous = await runTransaction(runtime, readPrevious);
    const { stored, changes, activations, declaredPaths } = await applyDeployedDocument(base, document, {
      declaredPaths: new Set(previous.declaredPaths),
      // CloudFormation does not mark a rollback, but it always returns to a document that was accepted.
      isRollback: id === previousId || previous.catalogIds.includes(id),
    });
    const catalogIds = [...previous.catalogIds.filter((catalogId) => catalogId !== id), id].slice(-2);
    const edits = new Map(Array.from(activations, ([queue, activation]) => [queue, createEdit(activation)]));
    return {
      stored,
      changes,
      editActivations(unitOfWork) {
        signal?.throwIfAborted();
        return writeDeployment(
          unitOfWork,
          { ...readPrevious(unitOfWork), catalogIds, declaredPaths },
          CATALOG_OWNER,
          edits,
        );
      },
    };
  });
}

function readDeployment(unitOfWork: UnitOfWork): Deployment {
  return findContent(unitOfWork, unitOfWork.get(refs.deployment)) ?? EMPTY_DEPLOYMENT;
}

/**
 * Stores `deployment` with `edits` applied and with no claim of `owner` on other queues, and puts the last claim of
 * each edited queue into effect. Returns the queues whose activation changes.
 */
function writeDeployment(
  unitOfWork: UnitOfWork,
  deployment: Deployment,
  owner: string,
  edits: Map<string, ClaimsEdit>,
): string[] {
  const controls = getControls(unitOfWork);
  const claimsByQueue = new Map(deployment.claims);
  const ownedQueues = deployment.claims.flatMap(([queue, claims]) =>
    claims.some((claim) => claim.owner === owner) ? [queue] : [],
  );
  const activations = new Map<string, { activation: Activation | undefined }>();
  for (const queue of new Set([...edits.keys(), ...ownedQueues])) {
    const synced = syncClaims(claimsByQueue.get(queue) ?? [], controls.get(queue)?.activation);
    const claims = edits.get(queue)?.(synced) ?? removeClaim(synced, owner);
    activations.set(queue, { activation: claims.at(-1)?.activation });
    if (claims.some((claim) => claim.owner !== undefined)) claimsByQueue.set(queue, claims);
    else claimsByQueue.delete(queue);
  }
  unitOfWork.put(refs.deployment, { content: { ...deployment, claims: [...claimsByQueue] } });
  return editControls(unitOfWork, activations);
}
