import { CloudFormationClient } from '@aws-sdk/client-cloudformation';
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { LambdaClient } from '@aws-sdk/client-lambda';
import type { ClientConfig } from '../../../adapters/aws-sdk/clients.ts';
import { encodeKey } from '../../../adapters/dynamodb/items.ts';
import type { RestoreReport } from '../../../broker/restore/restore.ts';
import type { RestoreCheckpoint } from '../../../core/records/admin-types.ts';
import { refs } from '../../../core/records/keys.ts';
import type { Key, TableName } from '../../../ports/store.ts';
import { getErrorMessage } from '../../../protocol/errors.ts';
import { repairTables } from '../repair.ts';
import { readRows } from './batches.ts';
import { CheckpointStore, TakeoverError } from './checkpoint.ts';
import { getConcurrency, listRunnableFunctions, setConcurrency, stopFunctions } from './concurrency.ts';
import { checkCopy, createCopy, deleteCopy, describeTable, type TableCopy, waitUntilCreated } from './copies.ts';
import { type DeployedBroker, findBroker } from './find-broker.ts';
import { getCopyName } from './names.ts';
import { createRetryingClient } from './retrying-client.ts';
import { syncTable } from './sync-table.ts';

interface BrokerSelector {
  stackName: string;
  brokerId?: string;
}

export interface RestoreRequest extends BrokerSelector {
  /** In whole seconds. */
  time: Date;
  /** Also restore the Catalog table. The current catalog serves every earlier conversation, so by default it stays. */
  includesCatalog?: boolean;
  /** How long running invocations get to finish. Default: the longest timeout of the functions. */
  drainMs?: number;
}

/** The command's terminal, clock and AWS settings. */
export interface RestoreEnvironment {
  config: ClientConfig;
  /** Rejects if the operator declines. */
  confirm(question: string, ...consequences: string[]): Promise<void>;
  log(line: string): void;
  showProgress(text: string): void;
  now(): number;
  sleep(ms: number): Promise<void>;
}

interface RestoreContext extends RestoreEnvironment {
  dynamodb: DynamoDBClient;
  lambda: LambdaClient;
  broker: DeployedBroker;
  checkpoints: CheckpointStore;
}

type Copy = TableCopy & { table: TableName };

/**
 * Returns a deployed broker's tables to `request.time`, or resumes an interrupted restore. Resolves to undefined if an
 * earlier run had already done the repair.
 */
export async function restoreStack(
  request: RestoreRequest,
  environment: RestoreEnvironment,
): Promise<RestoreReport | undefined> {
  const context = await createRestoreContext(request, environment);
  const previous = await context.checkpoints.load();
  const time = request.time.getTime();
  const includesCatalog = Boolean(request.includesCatalog || previous?.includesCatalog);
  // The functions may have accepted messages since the repair, so the tables must not be overwritten again.
  if (previous?.phase === 'repaired' && previous.time === time && previous.includesCatalog === includesCatalog) {
    return void (await finishRestore(context, previous));
  }

  const copies = listCopies(context.broker, request.time, includesCatalog);
  const missingCopies: Copy[] = [];
  for (const copy of copies) if (!(await checkCopy(context.dynamodb, copy))) missingCopies.push(copy);
  if (!includesCatalog && !(await hasRow(context, refs.definitions.key))) {
    throw new Error(`The table ${context.broker.settings.tables.catalog} has no catalog. Add --with-catalog.`);
  }
  await context.confirm(
    `Restore the broker in ${request.stackName} to ${request.time.toISOString()}?`,
    ...(previous ? [`This continues an unfinished restore to ${new Date(previous.time).toISOString()}.`] : []),
    `These tables will be overwritten, and their later changes lost: ${copies.map((copy) => copy.tableName).join(', ')}`,
    'The broker is unavailable until the restore has finished. Stop all clients with direct access first.',
  );

  for (const copy of missingCopies) await createCopy(context.dynamodb, copy);
  const checkpoint: RestoreCheckpoint = {
    time,
    includesCatalog,
    phase: previous?.phase === 'overwriting' ? 'overwriting' : 'stopping',
    concurrency: previous?.concurrency ?? (await getConcurrency(context.lambda, context.broker.functionNames)),
    copyNames: [...new Set([...(previous?.copyNames ?? []), ...copies.map((copy) => copy.copyName)])],
    stoppedAt: previous?.stoppedAt,
  };
  try {
    await stopBroker(context, checkpoint);
    await waitUntilReady(context, copies, (checkpoint.stoppedAt ?? 0) + (request.drainMs ?? context.broker.timeoutMs));
    await assertStopped(context, checkpoint);
    await savePhase(context, checkpoint, 'overwriting');
    await overwriteTables(context, copies, checkpoint);
    context.log('Repairing the conversations.');
    const report = await repairTables(context.broker.settings, context.config);
    await assertStopped(context, checkpoint);
    await savePhase(context, checkpoint, 'repaired');
    await finishRestore(context, checkpoint);
    return report;
  } catch (error) {
    if (error instanceof TakeoverError) throw error;
    throw new Error(`${getErrorMessage(error)} ${RECOVERY_ADVICE[checkpoint.phase]}`, { cause: error });
  }
}

const RECOVERY_ADVICE: Record<RestoreCheckpoint['phase'], string> = {
  stopping:
    'No table was overwritten, but functions may be stopped. Run the same command again, or add --cancel to start them and delete the copies.',
  overwriting: 'The functions stay stopped, since the tables are partly restored. Run the same command again.',
  repaired: 'The tables are restored. Run the same command again to start the functions and delete the copies.',
};

/** Starts the functions and deletes the copies of a restore that has not overwritten anything. Returns false if there is none. */
export async function cancelRestore(
  request: BrokerSelector & { time?: Date },
  environment: RestoreEnvironment,
): Promise<boolean> {
  const context = await createRestoreContext(request, environment);
  const checkpoint = await context.checkpoints.load();
  if (checkpoint && checkpoint.phase !== 'stopping') {
    throw new Error(
      `The restore to ${new Date(checkpoint.time).toISOString()} has begun to overwrite the tables, and cannot be cancelled. Run it without --cancel, with that time or another.`,
    );
  }
  if (checkpoint) {
    await finishRestore(context, { ...checkpoint, stoppedAt: undefined });
    return true;
  }
  // A run can be interrupted after it has requested the copies and before it has saved a checkpoint.
  const copyNames: string[] = [];
  for (const { copyName } of request.time ? listCopies(context.broker, request.time, true) : []) {
    const table = await describeTable(context.dynamodb, copyName);
    if (table && table.TableStatus !== 'DELETING') copyNames.push(copyName);
  }
  if (copyNames.length > 0) await deleteCopies(context, copyNames);
  return copyNames.length > 0;
}

async function createRestoreContext(request: BrokerSelector, environment: RestoreEnvironment): Promise<RestoreContext> {
  const dynamodb = createRetryingClient(DynamoDBClient, environment.config);
  const lambda = createRetryingClient(LambdaClient, environment.config);
  const cloudFormation = createRetryingClient(CloudFormationClient, environment.config);
  const broker = await findBroker({ cloudFormation, lambda }, request.stackName, request.brokerId);
  const checkpoints = new CheckpointStore(dynamodb, broker.settings.tables.catalog);
  return { ...environment, dynamodb, lambda, broker, checkpoints };
}

function listCopies({ settings }: DeployedBroker, time: Date, includesCatalog: boolean): Copy[] {
  const tables: TableName[] = includesCatalog ? ['conversations', 'queues', 'catalog'] : ['conversations', 'queues'];
  return tables.map((table) => {
    const tableName = settings.tables[table];
    return { table, tableName, copyName: getCopyName(tableName, time), time };
  });
}

async function hasRow(context: RestoreContext, key: Key): Promise<boolean> {
  let rowCount = 0;
  await readRows(context, context.broker.settings.tables[key.table], [encodeKey(key)], () => rowCount++);
  return rowCount > 0;
}

/** Changes `checkpoint` before the write, since a write that fails may have applied. */
function savePhase(
  context: RestoreContext,
  checkpoint: RestoreCheckpoint,
  phase: RestoreCheckpoint['phase'],
): Promise<void> {
  checkpoint.phase = phase;
  return context.checkpoints.save(checkpoint);
}

async function stopBroker(context: RestoreContext, checkpoint: RestoreCheckpoint): Promise<void> {
  const runnable = await listRunnableFunctions(context.lambda, context.broker.functionNames);
  if (runnable.length > 0) checkpoint.stoppedAt = undefined;
  // The concurrency to put back is saved before any of it changes.
  await context.checkpoints.save(checkpoint);
  if (checkpoint.stoppedAt !== undefined) return;
  context.log(
    "Stopping the broker's functions. If this command is interrupted, they stay stopped until you run it again.",
  );
  await stopFunctions(context.lambda, runnable);
  checkpoint.stoppedAt = context.now();
  await context.checkpoints.save(checkpoint);
}

async function waitUntilReady(context: RestoreContext, copies: Copy[], drainedAt: number): Promise<void> {
  for (const { copyName } of copies) {
    context.log(`Waiting for DynamoDB to create ${copyName}.`);
    const status = await waitUntilCreated(context.dynamodb, copyName, context.sleep);
    if (status !== 'ACTIVE') throw new Error(`The table ${copyName} is ${status ?? 'missing'}.`);
  }
  if (drainedAt > context.now()) {
    context.log(`Waiting until ${new Date(drainedAt).toISOString()} for running invocations to finish.`);
    await context.sleep(drainedAt - context.now());
  }
}

async function assertStopped(
  { lambda, broker, checkpoints }: RestoreContext,
  checkpoint: RestoreCheckpoint,
): Promise<void> {
  const runnable = await listRunnableFunctions(lambda, broker.functionNames);
  if (runnable.length === 0) return;
  // Without `stoppedAt`, the next run waits for the invocations that have started meanwhile.
  await checkpoints.save({ ...checkpoint, stoppedAt: undefined });
  await stopFunctions(lambda, runnable);
  throw new Error(`The reserved concurrency of ${runnable.join(', ')} was changed during the restore.`);
}

async function overwriteTables(context: RestoreContext, copies: Copy[], checkpoint: RestoreCheckpoint): Promise<void> {
  // The repair raises the epoch above the stored one, which must be the last that peers saw.
  const hasEpoch = await hasRow(context, refs.identity.key);
  const preservedKeys = [refs.restore.key, ...(hasEpoch ? [refs.identity.key] : [])];
  const runPass = (copy: Copy, verb: string): Promise<number> =>
    syncTable(context, {
      ...copy,
      preservedKeys,
      now: context.now,
      onPage(scannedCount) {
        context.showProgress(`${verb} ${copy.tableName}: ${scannedCount} items scanned`);
        return context.checkpoints.assertOwnership();
      },
    });
  for (const copy of copies) context.log(`Restored ${copy.tableName} with ${await runPass(copy, 'Restoring')} writes.`);
  await assertStopped(context, checkpoint);
  for (const copy of copies) {
    if ((await runPass(copy, 'Verifying')) === 0) continue;
    throw new Error(`Something wrote to ${copy.tableName} during the restore. Stop all clients with direct access.`);
  }
}

async function finishRestore(context: RestoreContext, checkpoint: RestoreCheckpoint): Promise<void> {
  // This takes the restore over from any other run, before the functions start.
  await context.checkpoints.save(checkpoint);
  context.log("Starting the broker's functions.");
  await setConcurrency(context.lambda, checkpoint.concurrency);
  await deleteCopies(context, checkpoint.copyNames);
  await context.checkpoints.save(undefined);
}

async function deleteCopies(context: RestoreContext, copyNames: string[]): Promise<void> {
  context.log('Deleting the copies.');
  for (const copyName of copyNames) await deleteCopy(context.dynamodb, copyName, context.sleep);
}
