import * as z from 'zod';
import { endConversation } from '../../core/conversations/end.ts';
import { clearDeadLetter, getDeadLetter, resendDeadLetter } from '../../core/dead-letters/dead-letters.ts';
import { retryMessage, skipMessage } from '../../core/groups/failure.ts';
import { runEraseStep } from '../../core/messages/erase.ts';
import { formatMessageId } from '../../core/messages/message-log.ts';
import { getConversationDetail } from '../../core/queries/conversation.ts';
import { getHistory } from '../../core/queries/history.ts';
import type { EndpointAddress } from '../../core/records/endpoint-types.ts';
import { getService } from '../../core/transaction/catalog-lookup.ts';
import type {
  ConversationDetail,
  DeadLetterSelector,
  EraseRequest,
  EraseResponse,
  HistoryRequest,
  MessagePage,
  ResendResponse,
  SkipRequest,
} from '../../protocol/admin-api.ts';
import { ParleyError, quoteText } from '../../protocol/errors.ts';
import type { EndRequest } from '../../protocol/requests.ts';
import { runTransaction } from '../delivery/post-commit.ts';
import { resolveEndpoint } from '../operations/api.ts';
import { decodeCursor, toNextCursor } from '../queries/cursor.ts';
import { runQuery } from '../queries/listing.ts';
import type { BrokerRuntime } from '../runtime/runtime.ts';

const DEFAULT_PAGE_SIZE = 100;
const MAX_ERASE_STEPS = 20;

export type EndpointName = Omit<EndpointAddress, 'id'>;

const logPositionSchema = z.tuple([z.int().min(1), z.int().min(1)]);
const historyCursorSchema = z.tuple([logPositionSchema, logPositionSchema]);

export function inspectConversation(
  runtime: BrokerRuntime,
  { service, handle }: EndpointName,
): Promise<ConversationDetail> {
  return runQuery(runtime, (unitOfWork) =>
    getConversationDetail(unitOfWork, resolveEndpoint(unitOfWork, service, handle)),
  );
}

export async function listHistory(
  runtime: BrokerRuntime,
  { service, handle }: EndpointName,
  request: HistoryRequest,
): Promise<MessagePage> {
  const from = decodeCursor(historyCursorSchema, request.cursor) ?? (request.recent ? 'recent' : 'start');
  const { messages, next } = await runQuery(runtime, (unitOfWork) =>
    getHistory(unitOfWork, resolveEndpoint(unitOfWork, service, handle), from, request.limit ?? DEFAULT_PAGE_SIZE),
  );
  return { messages, ...toNextCursor(next) };
}

export function retryBlockedMessage(runtime: BrokerRuntime, { service, handle }: EndpointName): Promise<void> {
  return runTransaction(
    runtime,
    (unitOfWork) => retryMessage(unitOfWork, resolveEndpoint(unitOfWork, service, handle)),
    { exactlyOnce: true },
  );
}

export function skipBlockedMessage(
  runtime: BrokerRuntime,
  { service, handle }: EndpointName,
  { id }: SkipRequest,
): Promise<void> {
  return runTransaction(
    runtime,
    (unitOfWork) => {
      const endpoint = resolveEndpoint(unitOfWork, service, handle);
      if (id !== undefined && id !== formatMessageId(endpoint, endpoint.cursor + 1)) {
        throw new ParleyError(
          'not_blocked',
          `Conversation ${quoteText(handle)} of ${service} is not on message ${id}. Inspect the conversation again.`,
        );
      }
      skipMessage(unitOfWork, endpoint);
    },
    { exactlyOnce: true },
  );
}

export function endEndpoint(
  runtime: BrokerRuntime,
  { service, handle }: EndpointName,
  { error }: EndRequest,
): Promise<void> {
  return runTransaction(runtime, (unitOfWork) =>
    endConversation(unitOfWork, resolveEndpoint(unitOfWork, service, handle), { error }),
  );
}

export function resendDeadLetterMessage(
  runtime: BrokerRuntime,
  name: EndpointName,
  message: DeadLetterSelector,
): Promise<ResendResponse> {
  return runTransaction(
    runtime,
    (unitOfWork) => resendDeadLetter(unitOfWork, getDeadLetter(unitOfWork, name, message)),
    { bypassCache: true },
  );
}

export function eraseDeadLetterMessage(
  runtime: BrokerRuntime,
  name: EndpointName,
  message: DeadLetterSelector,
): Promise<void> {
  return runTransaction(
    runtime,
    (unitOfWork) => clearDeadLetter(unitOfWork, getDeadLetter(unitOfWork, name, message), 'erased'),
    { bypassCache: true },
  );
}

export async function eraseConversation(
  runtime: BrokerRuntime,
  name: EndpointName,
  { force = false }: EraseRequest,
): Promise<EraseResponse> {
  await runQuery(runtime, (unitOfWork) => getService(unitOfWork.environment.catalog, name.service));
  let records = 0;
  for (let step = 0; step < MAX_ERASE_STEPS; step++) {
    const stepResult = await runTransaction(runtime, (unitOfWork) => runEraseStep(unitOfWork, name, force), {
      bypassCache: true,
    });
    records += stepResult.records;
    if (stepResult.done) return { records, done: true };
  }
  return { records, done: false };
}
