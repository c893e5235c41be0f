import * as z from 'zod';
import { forceUnlock } from '../../core/groups/lock.ts';
import { eraseRequestSchema, historyRequestSchema, skipRequestSchema } from '../../protocol/admin/conversations.ts';
import { diagnosisRequestSchema } from '../../protocol/admin/diagnosis.ts';
import { deadLetterRequestSchema, deadLetterSelectorSchema, peekRequestSchema } from '../../protocol/admin/messages.ts';
import { pageRequestSchema } from '../../protocol/admin/paging.ts';
import { blockedRequestSchema } from '../../protocol/admin/queues.ts';
import type { AdminApi } from '../../protocol/admin-api.ts';
import { ParleyError } from '../../protocol/errors.ts';
import { handleSchema, labelSchema, safeNameSchema } from '../../protocol/fields.ts';
import { endRequestSchema } from '../../protocol/requests.ts';
import { parseInput } from '../../protocol/validate.ts';
import { runTransaction } from '../delivery/post-commit.ts';
import { listPeers } from '../routing/views.ts';
import type { BrokerRuntime } from '../runtime/runtime.ts';
import { listActivity } from './activity.ts';
import { listBlocked, retryAllBlocked } from './blocked.ts';
import { applyCatalog, getCatalogDocument } from './catalog.ts';
import { editControl, parseActivation, triggerActivation } from './controls.ts';
import * as endpoints from './conversations.ts';
import { eraseDeadLetters, listDeadLetters } from './dead-letters.ts';
import { getDiagnosis } from './diagnose.ts';
import { getGroupDetail, listGroups, peekQueue } from './groups.ts';
import { inspectQueue, listQueues } from './queues.ts';
import { validateTarget } from './targets.ts';
import { watchQueue } from './watch.ts';

const emptyRequestSchema = z.strictObject({});

type Operation<Subject, Request, Response> = (
  runtime: BrokerRuntime,
  subject: Subject,
  request: Request,
) => Promise<Response>;

/** Validates each call's arguments, and passes them to its operation. */
export function createAdminApi(runtime: BrokerRuntime): AdminApi {
  const createQueueMethod =
    <Request, Response>(schema: z.ZodType<Request>, operation: Operation<string, Request, Response>) =>
    async (queue: string, request: unknown = {}): Promise<Response> => {
      const parsed = parseInput(schema, request, 'request');
      // A pause must be visible at once, whichever process handles this call.
      await runtime.catalog.refresh();
      await runtime.catalog.getSettings(queue);
      return operation(runtime, queue, parsed);
    };
  const createEndpointMethod =
    <Request, Response>(schema: z.ZodType<Request>, operation: Operation<endpoints.EndpointName, Request, Response>) =>
    (service: string, conversation: string, request: unknown = {}): Promise<Response> => {
      const name = {
        service: parseInput(safeNameSchema, service, 'service name'),
        handle: parseInput(handleSchema, conversation, 'conversation handle'),
      };
      return operation(runtime, name, parseInput(schema, request, 'request'));
    };

  return {
    peers: () => listPeers(runtime),
    catalog: () => getCatalogDocument(runtime),
    applyCatalog: (document, options) => applyCatalog(runtime, document, options?.dryRun ?? false),

    async setActivation(queue, input) {
      const activation = parseActivation(input);
      const message = await validateTarget(runtime, queue, activation);
      if (message !== undefined) {
        throw new ParleyError('invalid_request', `The target is not valid. ${message}`, {
          errors: [{ path: 'target', message }],
        });
      }
      await editControl(runtime, queue, () => ({ activation }));
    },
    removeActivation: (queue, { target } = {}) =>
      editControl(runtime, queue, ({ activation }) =>
        target === undefined || activation?.target === target ? { activation: undefined } : {},
      ),
    pause: (queue) => editControl(runtime, queue, () => ({ paused: true })),
    resume: (queue) => editControl(runtime, queue, () => ({ paused: undefined })),

    wake: createQueueMethod(emptyRequestSchema, triggerActivation),
    unlock: createQueueMethod(labelSchema, async (_, queue, group) => ({
      unlocked: await runTransaction(runtime, (unitOfWork) => forceUnlock(unitOfWork, { queue, group }), {
        exactlyOnce: true,
      }),
    })),

    queues: (page = {}) => listQueues(runtime, parseInput(pageRequestSchema, page, 'request')),
    queue: createQueueMethod(emptyRequestSchema, async (_, queue) => (await inspectQueue(runtime, queue)).view),
    groups: createQueueMethod(pageRequestSchema, listGroups),
    group: createQueueMethod(labelSchema, (_, queue, group) => getGroupDetail(runtime, { queue, group })),
    blocked: createQueueMethod(blockedRequestSchema, listBlocked),
    retryAll: createQueueMethod(blockedRequestSchema, retryAllBlocked),
    peek: createQueueMethod(peekRequestSchema, peekQueue),
    watch: createQueueMethod(emptyRequestSchema, watchQueue),
    activity: createQueueMethod(pageRequestSchema, listActivity),
    setAside: createQueueMethod(deadLetterRequestSchema, listDeadLetters),
    eraseSetAside: createQueueMethod(deadLetterRequestSchema, eraseDeadLetters),
    why: createQueueMethod(diagnosisRequestSchema, getDiagnosis),

    inspect: createEndpointMethod(emptyRequestSchema, endpoints.inspectConversation),
    history: createEndpointMethod(historyRequestSchema, endpoints.listHistory),
    retry: createEndpointMethod(emptyRequestSchema, endpoints.retryBlockedMessage),
    skip: createEndpointMethod(skipRequestSchema, endpoints.skipBlockedMessage),
    end: createEndpointMethod(endRequestSchema, endpoints.endEndpoint),
    resend: createEndpointMethod(deadLetterSelectorSchema, endpoints.resendDeadLetterMessage),
    eraseMessage: createEndpointMethod(deadLetterSelectorSchema, endpoints.eraseDeadLetterMessage),
    erase: createEndpointMethod(eraseRequestSchema, endpoints.eraseConversation),
  };
}
