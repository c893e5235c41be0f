import { type ApplyResult, applyDocument, type StoredCatalog, toDocument } from '../../catalog/apply.ts';
import { createCatalogError } from '../../catalog/definitions.ts';
import { refs } from '../../core/records/keys.ts';
import type { BlobBacked } from '../../core/records/message-types.ts';
import type { UnitOfWork } from '../../core/transaction/unit-of-work.ts';
import type { ApplyResponse, CatalogChange } from '../../protocol/admin-api.ts';
import type { CatalogDocument } from '../../protocol/catalog-document.ts';
import { ParleyError } from '../../protocol/errors.ts';
import { runTransaction } from '../delivery/post-commit.ts';
import type { BrokerRuntime } from '../runtime/runtime.ts';
import { sleepAfterConflict } from '../transaction/retry.ts';
import { applyControlChanges, editControls } from './controls.ts';
import { validateTarget } from './targets.ts';

const MAX_ATTEMPTS = 40;

export const findContent = <Content>(
  unitOfWork: UnitOfWork,
  record: BlobBacked<Content> | undefined,
): Content | undefined => record && unitOfWork.getContent(record);

export async function getCatalogDocument(runtime: BrokerRuntime): Promise<CatalogDocument> {
  const document = toDocument(
    await runTransaction(runtime, (unitOfWork) => findContent(unitOfWork, unitOfWork.get(refs.definitions))),
  );
  const controls = await runTransaction(
    runtime,
    (unitOfWork) => findContent(unitOfWork, unitOfWork.get(refs.controls)) ?? [],
  );
  for (const { queue, activation } of controls) {
    const definition = document.queues?.[queue];
    if (activation && definition) definition.activation = activation;
  }
  return document;
}

/** A validated catalog, and the edits to write in the same transaction. */
export interface CatalogUpdate extends Pick<ApplyResult, 'stored' | 'changes'> {
  /** Returns the queues whose activation changes. */
  editActivations(unitOfWork: UnitOfWork): string[];
}

export function applyCatalog(runtime: BrokerRuntime, document: unknown, dryRun: boolean): Promise<ApplyResponse> {
  return updateCatalog(runtime, dryRun, async (base) => {
    const { stored, changes, activations } = await applyDocument(base, document);
    for (const [queue, activation] of activations) {
      const error = await validateTarget(runtime, queue, activation);
      if (error !== undefined) throw createCatalogError(`queues.${queue}.activation.target`, error);
    }
    const edits = new Map(Array.from(activations, ([queue, activation]) => [queue, { activation }]));
    return { stored, changes, editActivations: (unitOfWork) => editControls(unitOfWork, edits, dryRun) };
  });
}

/** Validation is asynchronous, so `prepareUpdate` runs outside the transaction, and again after a concurrent update. */
export function updateCatalog(
  runtime: BrokerRuntime,
  dryRun: boolean,
  prepareUpdate: (base: StoredCatalog | undefined) => Promise<CatalogUpdate>,
): Promise<ApplyResponse> {
  return runtime.mutex.runExclusive('/catalog', async () => {
    for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
      const base = await runTransaction(runtime, (unitOfWork) =>
        findContent(unitOfWork, unitOfWork.get(refs.definitions)),
      );
      const { stored, changes, editActivations } = await prepareUpdate(base);
      const changedQueues = await runTransaction(runtime, (unitOfWork) => {
        if (findContent(unitOfWork, unitOfWork.get(refs.definitions))?.version !== base?.version) return undefined;
        if (changes.length > 0 && !dryRun) unitOfWork.put(refs.definitions, { content: stored });
        return editActivations(unitOfWork);
      });
      if (changedQueues) {
        if (!dryRun) await applyControlChanges(runtime, changedQueues);
        const activationChanges = changedQueues.map(
          (queue): CatalogChange => ({ change: 'changed', path: `queues.${queue}.activation` }),
        );
        return {
          version: dryRun ? (base?.version ?? 0) : stored.version,
          dryRun,
          changes: [...changes, ...activationChanges],
        };
      }
      await sleepAfterConflict(runtime.ports, attempt);
    }
    throw new ParleyError(
      'busy',
      `The catalog update conflicted with concurrent updates ${MAX_ATTEMPTS} times. Nothing was changed. Try again.`,
    );
  });
}
