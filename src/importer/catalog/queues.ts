import type { QueueEntry } from '../../protocol/catalog-document.ts';
import { quoteText } from '../../protocol/errors.ts';
import type { Findings } from '../findings.ts';
import { type BrokerObject, resolveScope } from '../server/databases.ts';
import type { ScopedName, TranslationContext } from './translation-context.ts';

/** Service Broker retains messages until their conversation ends, whereas Parley retains them for a fixed duration. */
const RETENTION = '30d';
const MAX_READERS = 1000;

export interface TranslatedQueues {
  queues: Record<string, QueueEntry>;
  /** Returns the catalog's name for a service's queue. */
  getQueueName(service: BrokerObject): string;
}

export function translateQueues(context: TranslationContext): TranslatedQueues {
  const definedQueues = context.databases.listObjects('queue');
  const queuesByService = new Map(
    context.databases.listObjects('service').map((service) => [service, locateQueue(context, service)]),
  );
  const getCatalogName = context.assignScopedNames('queue', [...definedQueues, ...queuesByService.values()]);

  const queues = new Map<string, QueueEntry>();
  for (const queue of definedQueues)
    queues.set(getCatalogName(queue), toQueueEntry(queue, getCatalogName(queue), context.findings));
  for (const queue of queuesByService.values()) queues.getOrInsert(getCatalogName(queue), {});
  return {
    queues: Object.fromEntries(queues),
    getQueueName: (service) => getCatalogName(queuesByService.get(service) ?? service),
  };
}

function locateQueue(context: TranslationContext, service: BrokerObject): ScopedName {
  const { object = { name: service.name }, location = service.location } = service.options.get('QUEUE') ?? {};
  const queue = context.resolveReference('queue', object, service);
  if (!queue) context.reportMissing('queue', object.name, location, 'it has the default settings');
  return queue ?? { scope: resolveScope(object, service.scope), schema: object.schema ?? 'dbo', name: object.name };
}

function toQueueEntry({ options }: BrokerObject, name: string, findings: Findings): QueueEntry {
  const procedure = options.get('ACTIVATION.PROCEDURE_NAME');
  if (procedure) {
    const readers = options.get('ACTIVATION.MAX_QUEUE_READERS')?.value ?? '1';
    const disabledClause = options.get('ACTIVATION.STATUS')?.value === 'OFF' ? ', which is disabled,' : '';
    findings.addNote(
      procedure.location,
      `The activation procedure ${quoteText(procedure.value)}${disabledClause} is not converted. Rewrite it as a Lambda function, ` +
        `and give the queue ${name} \`activation: { target: FUNCTION, maxReaders: ${Number(readers) > MAX_READERS ? MAX_READERS : readers} }\`.`,
    );
  }

  const status = options.get('STATUS');
  if (status?.value === 'OFF') {
    findings.addNote(
      status.location,
      `STATUS = OFF is not part of a catalog. After applying it, run \`parley pause ${name}\`.`,
    );
  }

  const poison = options.get('POISON_MESSAGE_HANDLING.STATUS');
  if (poison?.value === 'OFF') {
    findings.addNote(
      poison.location,
      `Poison handling cannot be disabled, but it never stops the queue ${name}: a failing conversation backs off ` +
        'and is quarantined alone. Set `maxAttempts` and `onPoison` to adjust that.',
    );
  }

  const retention = options.get('RETENTION');
  if (retention?.value !== 'ON') return {};
  findings.addNote(
    retention.location,
    `RETENTION = ON became \`retention: ${RETENTION}\` on the queue ${name}. Processed messages are kept for that long, ` +
      'not until their conversation ends: set the time that you need.',
  );
  return { retention: RETENTION };
}
