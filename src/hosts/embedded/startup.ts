import type { Broker } from '../../broker/broker.ts';
import { validateSchedule } from '../../catalog/schedule.ts';
import type { BrokerEvent } from '../../ports/events.ts';
import { activationSchema } from '../../protocol/activation.ts';
import type { AdminApi } from '../../protocol/admin-api.ts';
import type { CatalogDocument } from '../../protocol/catalog-document.ts';
import { getHostedTargetName, type QueueAssignment } from './handlers/application.ts';
import type { Siblings } from './handlers/siblings.ts';
import type { TargetRegistry } from './handlers/target-registry.ts';

interface Startup {
  broker: Broker;
  document: CatalogDocument | undefined;
  /** Their handlers must be registered in `targets`, since recovery can start readers. */
  assignments: QueueAssignment[];
  targets: TargetRegistry;
  siblings: Siblings;
  report(event: BrokerEvent): void;
}

/** Applies a starting host's catalog and activations, and recovers from the previous run. */
export async function installApplication(startup: Startup): Promise<void> {
  const { broker, document, assignments, siblings } = startup;
  if (document) await broker.admin.applyCatalog(await omitUnhostedActivations(document, startup));
  // While another host runs on the engine, activations and reader slots may be that host's.
  if ((await siblings.list()).length === 0) {
    await removeStaleActivations(broker.admin, assignments);
    await broker.recoverAfterRestart();
  }
  for (const assignment of assignments) await broker.admin.setActivation(assignment.queue, assignment.activation);
}

/** A catalog that is also deployed to AWS names Lambda functions, which must not keep the host from starting. */
async function omitUnhostedActivations(
  document: CatalogDocument,
  { assignments, targets, report }: Startup,
): Promise<CatalogDocument> {
  let result = document;
  for (const [queue, entry] of Object.entries(document.queues ?? {})) {
    // An invalid activation stays, so that `applyCatalog` reports it.
    const { data } = activationSchema.safeParse(entry?.activation);
    if (!data || (data.schedule && validateSchedule(data.schedule).length > 0)) continue;
    const error = await targets.validateTarget(data.target);
    if (error === undefined) continue;
    result = { ...result, queues: { ...result.queues, [queue]: { ...entry, activation: undefined } } };
    if (assignments.some((assignment) => assignment.queue === queue)) continue;
    report({ event: 'activation_failed', queue, error: `The catalog's activation was not applied. ${error}` });
  }
  return result;
}

/** An earlier run's activation would take messages for a handler that is gone. */
async function removeStaleActivations(admin: AdminApi, assignments: QueueAssignment[]): Promise<void> {
  const { queues, services } = await admin.catalog();
  const serviceQueues = Object.entries(services ?? {}).map(([name, service]) => service?.queue ?? name);
  for (const queue of new Set([...Object.keys(queues ?? {}), ...serviceQueues])) {
    if (assignments.some((assignment) => assignment.queue === queue)) continue;
    await admin.removeActivation(queue, { target: getHostedTargetName(queue) });
  }
}
