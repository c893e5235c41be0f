import * as z from 'zod';
import type { BrokerApi, TransactOptions } from '../../protocol/broker-api.ts';
import { handleSchema } from '../../protocol/fields.ts';
import {
  beginRequestSchema,
  endRequestSchema,
  moveRequestSchema,
  sendRequestSchema,
  timerRequestSchema,
} from '../../protocol/requests.ts';
import { beginResponseSchema, sendResponseSchema } from '../../protocol/responses.ts';
import { parseInput } from '../../protocol/validate.ts';
import type { Route } from './route.ts';

type ActionKind = 'begin' | 'send' | 'end' | 'timer' | 'move';
type ShorthandRoute = Route & { request: z.ZodObject };

function buildShorthandRoute(
  path: string,
  summary: string,
  request: z.ZodObject,
  overrides: Partial<Route> = {},
): ShorthandRoute {
  return {
    method: 'POST',
    path: `/services/{service}/conversations${path}`,
    summary,
    args: ['{service}', '{conversation}', 'body', 'options'],
    headers: ['Idempotency-Key', 'traceparent'],
    ...overrides,
    request,
  };
}

/** Routes that each stand for a transaction of one action. */
export const shorthandRoutes: Record<ActionKind, ShorthandRoute> = {
  begin: buildShorthandRoute('', 'Begin a conversation', beginRequestSchema, {
    response: beginResponseSchema,
    status: 201,
    exactJson: true,
  }),
  send: buildShorthandRoute('/{conversation}/messages', 'Send messages', sendRequestSchema, {
    response: sendResponseSchema,
    status: 201,
    exactJson: true,
  }),
  end: buildShorthandRoute('/{conversation}/end', 'End this side of a conversation', endRequestSchema, {
    optionalBody: true,
  }),
  timer: buildShorthandRoute('/{conversation}/timer', 'Set, replace or cancel a timer', timerRequestSchema),
  move: buildShorthandRoute(
    '/{conversation}/move',
    'Move this side of a conversation to another group',
    moveRequestSchema,
  ),
};

const pathParametersSchema = z.object({ conversation: handleSchema.optional() });

/**
 * The methods behind `shorthandRoutes`. Each validates its input before wrapping it in a transaction, so that a
 * validation error has the path that the caller wrote, with no `actions[0]` prefix.
 */
export function createShorthandMethods(api: BrokerApi): Record<ActionKind, unknown> {
  const createMethod =
    (kind: ActionKind) =>
    async (service: string, conversation: string | undefined, body: unknown, options: TransactOptions) => {
      const fields = parseInput(shorthandRoutes[kind].request, body, 'request');
      parseInput(pathParametersSchema, { conversation }, 'request');
      const action = { [kind]: conversation === undefined ? fields : { ...fields, conversation } };
      const { results } = await api.transact(service, { actions: [action] }, options);
      return results[0];
    };
  return {
    begin: createMethod('begin'),
    send: createMethod('send'),
    end: createMethod('end'),
    timer: createMethod('timer'),
    move: createMethod('move'),
  };
}
