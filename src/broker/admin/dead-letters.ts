import { clearDeadLetter } from '../../core/dead-letters/dead-letters.ts';
import { ResultPageBuilder, toDeadLetterView } from '../../core/queries/messages.ts';
import { encodeSortableNumber, refs, toRecordRef } from '../../core/records/keys.ts';
import type { DeadLetter } from '../../core/records/message-types.ts';
import type { BulkResponse, DeadLetterPage, DeadLetterRequest, DeadLetterView } from '../../protocol/admin-api.ts';
import { runTransaction } from '../delivery/post-commit.ts';
import { decodeCursor, toNextCursor } from '../queries/cursor.ts';
import { indexSources, listIndexHits, listPositionSchema, runQuery } from '../queries/listing.ts';
import type { BrokerRuntime } from '../runtime/runtime.ts';

const DEFAULT_PAGE_SIZE = 100;
/** Each dead letter may have a large body to read, and the call must finish within the gateway's timeout. */
const MAX_ERASED_PER_CALL = 200;
const MAX_ERASED_PER_TRANSACTION = 20;

function listDeadLetterHits(
  runtime: BrokerRuntime,
  queue: string,
  { before, cursor }: DeadLetterRequest,
  limit: number,
): ReturnType<typeof listIndexHits> {
  const to = before === undefined ? undefined : encodeSortableNumber(Math.max(Date.parse(before), 0));
  return listIndexHits(
    runtime,
    [{ ...indexSources.deadLetters(queue), to }],
    limit,
    decodeCursor(listPositionSchema, cursor),
  );
}

/** Also checks what the index entry implies, since the index may lag. */
function matchesFilter(
  deadLetter: DeadLetter | undefined,
  queue: string,
  { reason }: DeadLetterRequest,
): deadLetter is DeadLetter {
  return deadLetter?.queue === queue && !deadLetter.cleared && (reason ?? deadLetter.reason) === deadLetter.reason;
}

/** Oldest first. */
export async function listDeadLetters(
  runtime: BrokerRuntime,
  queue: string,
  request: DeadLetterRequest,
): Promise<DeadLetterPage> {
  const { limit = DEFAULT_PAGE_SIZE } = request;
  const { hits, next } = await listDeadLetterHits(runtime, queue, request, limit);
  return runQuery(runtime, (unitOfWork) => {
    const deadLetterRefs = hits.map(({ key }) => toRecordRef('deadLetter', key));
    unitOfWork.requireLoaded(deadLetterRefs);
    const page = new ResultPageBuilder<DeadLetterView>(limit);
    const stopIndex = deadLetterRefs.findIndex((ref) => {
      const deadLetter = unitOfWork.get(ref);
      return matchesFilter(deadLetter, queue, request) && !page.add(toDeadLetterView(unitOfWork, deadLetter));
    });
    return { messages: page.messages, ...toNextCursor(stopIndex < 0 ? next : hits[stopIndex - 1]?.position) };
  });
}

export async function eraseDeadLetters(
  runtime: BrokerRuntime,
  queue: string,
  request: DeadLetterRequest,
): Promise<BulkResponse> {
  const { hits, next } = await listDeadLetterHits(
    runtime,
    queue,
    request,
    Math.min(request.limit ?? MAX_ERASED_PER_CALL, MAX_ERASED_PER_CALL),
  );
  let changed = 0;
  for (let offset = 0; offset < hits.length; offset += MAX_ERASED_PER_TRANSACTION) {
    const deadLetterRefs = hits
      .slice(offset, offset + MAX_ERASED_PER_TRANSACTION)
      .map(({ key }) => toRecordRef('deadLetter', key));
    changed += await runTransaction(runtime, (unitOfWork) => {
      unitOfWork.requireLoaded(deadLetterRefs);
      const matching = deadLetterRefs.flatMap((ref) => {
        const record = unitOfWork.get(ref);
        return matchesFilter(record, queue, request) ? [{ ref, record }] : [];
      });
      unitOfWork.requireLoaded(matching.map(({ record }) => refs.endpoint(record)));
      for (const deadLetter of matching) clearDeadLetter(unitOfWork, deadLetter, 'erased');
      return matching.length;
    });
  }
  return { changed, ...toNextCursor(next) };
}
