// The services Counter and Clerk, for tests of the typed client.
import * as z from 'zod';
import { type Connection, contract, serve, service } from '../src/index.ts';
import type { TestKit, TestKitOptions } from '../src/testing.ts';
import { getEvents, startTestKit } from './test-kit.ts';

export const counterContract = contract('Counting', {
  Add: { sentBy: 'initiator', body: z.object({ n: z.int() }) },
  Ask: { sentBy: 'initiator', body: z.object({ n: z.int() }), replies: ['Total'], replyWithin: '1h' },
  Even: { sentBy: 'initiator', body: z.int().refine((n) => n % 2 === 0, 'must be even') },
  Total: { sentBy: 'target', body: z.object({ n: z.int() }) },
  Note: { sentBy: 'any', format: 'json' },
  Blob: { sentBy: 'any', format: 'binary' },
  Text: { sentBy: 'any', format: 'text' },
});
export const counter = service('Counter', {
  accepts: [counterContract],
  initiates: [counterContract],
  targetGroups: 'named',
});
export const clerk = service('Clerk', { initiates: [counterContract] });
const counterStateSchema = z.object({ n: z.int().default(0) });

type CounterHandlers = Parameters<typeof serve<typeof counter, typeof counterStateSchema>>[1];

/** Serves Counter with handlers for `Add` and `Ask`, plus `overrides`. `errors` collects what `onError` receives. */
export function serveCounter(overrides: object = {}, options: object = {}) {
  const errors: unknown[] = [];
  const defaults: Partial<CounterHandlers> = {
    state: counterStateSchema,
    Add({ body }, ctx) {
      ctx.state.n += body.n;
    },
    Ask: ({ body }, ctx) => ctx.reply('Total', { n: ctx.state.n + body.n }),
  };
  const handlers = { ...defaults, ...overrides } as CounterHandlers;
  const served = serve(counter, handlers, { onError: (error) => void errors.push(error), ...options });
  return Object.assign(served, { errors });
}

export function startCounterKit(...handlers: NonNullable<TestKitOptions['handlers']>): Promise<TestKit> {
  return startTestKit({ services: [counter, clerk], handlers });
}

/** Returns Clerk's side of a new conversation with Counter, in the target group `g`. Its first write begins it. */
export function openConversation(connection: Pick<Connection, 'as'>, options: object = {}) {
  return connection.as(clerk).conversation(counter, counterContract, { targetGroup: 'g', ...options });
}

export const buildAddMessages = (...numbers: number[]) => numbers.map((n) => ({ type: 'Add' as const, body: { n } }));

export const getFailedEvents = (kit: TestKit) => getEvents(kit, 'failed');

/** Builds a batch as `receive` returns it. Give each message either a parsed `body` or its JSON text in `raw`. */
export function buildBatch(messages: { type: string; body?: unknown; raw?: string }[], state = 'null') {
  return {
    lock: 'lock',
    lockedUntil: '2030-01-01T00:01:00Z',
    queue: 'Counter',
    group: 'g',
    state,
    attempt: 1,
    messages: messages.map(({ body = null, raw = JSON.stringify(body), ...rest }, index) => ({
      id: `m${index}`,
      conversation: 'c',
      service: 'Counter',
      from: 'Clerk',
      contract: 'Counting',
      sequence: index + 1,
      sentAt: '2030-01-01T00:00:00Z',
      body: raw,
      ...rest,
    })),
  };
}
