import * as z from 'zod';
import { findEndpoint } from '../../core/conversations/endpoint.ts';
import { ResultPageBuilder, toDeadLetterMessageView, toEntryView } from '../../core/queries/messages.ts';
import { partitions } from '../../core/records/indexes.ts';
import { encodeSortableNumber, findDueRef, type RecordRef, refs } from '../../core/records/keys.ts';
import type { RetainedSegment } from '../../core/records/message-types.ts';
import { timing } from '../../core/timing.ts';
import { getQueue } from '../../core/transaction/catalog-lookup.ts';
import type { UnitOfWork } from '../../core/transaction/unit-of-work.ts';
import { ACTIVITY_LAG_MS } from '../../protocol/admin/activity-lag.ts';
import type { ActivityPage, MessageView, PageRequest } from '../../protocol/admin-api.ts';
import { decodeCursor, encodeCursor } from '../queries/cursor.ts';
import { type IndexSource, indexSources, listIndexHits, listPositionSchema, runQuery } from '../queries/listing.ts';
import type { BrokerRuntime } from '../runtime/runtime.ts';

const DEFAULT_PAGE_SIZE = 200;

const timeSchema = z
  .int()
  .min(0)
  .max(2 ** 48);
/** The cursor: the start of a time range and, once a page of it has been read, its end and a position in it. */
const activityCursorSchema = z.object({
  from: timeSchema,
  to: timeSchema.optional(),
  after: listPositionSchema.optional(),
});

/**
 * Lists recently consumed messages. It needs no write, since the due index lists a retained segment at its consumption
 * time plus the retention.
 */
export async function listActivity(
  runtime: BrokerRuntime,
  queue: string,
  { limit = DEFAULT_PAGE_SIZE, cursor }: PageRequest,
): Promise<ActivityPage> {
  const now = Math.floor(runtime.ports.now());
  const { from, to = now - ACTIVITY_LAG_MS, after } = decodeCursor(activityCursorSchema, cursor) ?? { from: now };
  if (to < from) return { messages: [], cursor: encodeCursor({ from }), more: false };
  const { watchedUntil = 0 } = await runtime.catalog.getSettings(queue);
  const catalog = await runtime.catalog.getCatalog();
  const { retentionMs = watchedUntil >= from ? timing.watchRetentionMs : undefined } = getQueue(catalog, queue);
  const getSortRange = (offsetMs: number): Pick<IndexSource, 'from' | 'to'> => ({
    from: encodeSortableNumber(from + offsetMs),
    to: `${encodeSortableNumber(to + offsetMs)}~`,
  });
  const retained = Array.from(
    { length: retentionMs === undefined ? 0 : catalog.dueShards },
    (_, shard): IndexSource => ({
      table: 'conversations',
      index: 'due',
      partition: partitions.due(shard),
      ...getSortRange(retentionMs ?? 0),
    }),
  );
  // A cursor holds a source's index, so the shards, whose count can grow, come last.
  const { hits, next } = await listIndexHits(
    runtime,
    [{ ...indexSources.deadLetters(queue), ...getSortRange(0) }, ...retained],
    limit,
    after,
  );

  return runQuery(runtime, (unitOfWork) => {
    const hitRefs = hits.map(({ key }) => findDueRef(key));
    unitOfWork.requireLoaded(
      hitRefs.flatMap((ref) => (ref?.kind === 'deadLetter' || ref?.kind === 'retained' ? [ref] : [])),
    );
    const segments = hitRefs.map((ref) => (ref?.kind === 'retained' ? unitOfWork.get(ref) : undefined));
    unitOfWork.requireLoaded(segments.flatMap((segment) => (segment ? [refs.endpoint(segment)] : [])));
    unitOfWork.requireLoaded(
      segments.flatMap((segment) => (segment?.content ? listDeadLetterRefs(unitOfWork, segment) : [])),
    );
    const resultPage = new ResultPageBuilder<MessageView>(limit);
    const stopIndex = hitRefs.findIndex((ref, index) => {
      const segment = segments[index];
      if (segment) return !resultPage.add(...listProcessedMessages(unitOfWork, queue, segment));
      const deadLetter = ref?.kind === 'deadLetter' ? unitOfWork.get(ref) : undefined;
      return deadLetter && !deadLetter.cleared && !resultPage.add(toDeadLetterMessageView(unitOfWork, deadLetter));
    });
    const position = stopIndex < 0 ? next : hits[stopIndex - 1]?.position;
    const messages = resultPage.messages.sort(
      (a, b) => Date.parse(a.sentAt) - Date.parse(b.sentAt) || a.sequence - b.sequence,
    );
    return {
      messages,
      cursor: encodeCursor(position ? { from, to, after: position } : { from: to + 1 }),
      more: position !== undefined,
    };
  });
}

function listDeadLetterRefs(unitOfWork: UnitOfWork, segment: RetainedSegment): RecordRef<'deadLetter'>[] {
  return unitOfWork.getContent(segment).map((entry, index) => refs.deadLetter(segment, entry, segment.first + index));
}

function listProcessedMessages(unitOfWork: UnitOfWork, queue: string, segment: RetainedSegment): MessageView[] {
  const endpoint = findEndpoint(unitOfWork, segment);
  if (endpoint?.queue !== queue || endpoint.erasing) return [];
  const deadLetterRefs = listDeadLetterRefs(unitOfWork, segment);
  unitOfWork.requireLoaded(deadLetterRefs);
  const isDeadLettered = deadLetterRefs.map((ref) => unitOfWork.get(ref) !== undefined);
  return unitOfWork
    .getContent(segment)
    .flatMap((entry, index) =>
      isDeadLettered[index] ? [] : (toEntryView(unitOfWork, endpoint, entry, segment.first + index) ?? []),
    );
}
