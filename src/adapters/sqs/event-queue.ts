import type { Ports } from '../../ports/ports.ts';
import type { ScheduledEvent } from '../../ports/scheduler.ts';
import { type ClientConfig, createLazyLoader, shortCallOptions } from '../aws-sdk/clients.ts';

const MAX_DELAY_SECONDS = 900;
const MAX_BATCH_ENTRIES = 10;
/** SQS's limit on the sum of a batch's bodies. */
const MAX_BATCH_BYTES = 1024 * 1024;
/** SQS rejects a body with any other code point. */
const REJECTED_CHARACTERS = /[^\t\n\r\x20-\uD7FF\uE000-\uFFFD\u{10000}-\u{10FFFF}]/gu;

interface Entry {
  message: { MessageBody: string; DelaySeconds: number };
  result: PromiseWithResolvers<void>;
}

/**
 * Schedules each event as an SQS delay message. Events scheduled in one run of the microtask queue are batched, so none
 * waits for a timer. Each promise settles after the last request that holds its message.
 */
export function createSqsScheduler(
  queueUrl: string,
  config: ClientConfig = {},
  now = Date.now,
): Ports['scheduleEvent'] {
  const loadClient = createLazyLoader(async () => {
    const { SQSClient, SendMessageCommand, SendMessageBatchCommand } = await import('@aws-sdk/client-sqs');
    // With `useQueueUrlAsEndpoint`, the queue URL's host would override an endpoint set in the environment.
    const client = new SQSClient({ requestHandler: shortCallOptions, useQueueUrlAsEndpoint: false, ...config });
    return { client, SendMessageCommand, SendMessageBatchCommand };
  });
  const pending: Entry[] = [];

  async function sendMessage({ message }: Entry): Promise<void> {
    const { client, SendMessageCommand } = await loadClient();
    await client.send(new SendMessageCommand({ QueueUrl: queueUrl, ...message }));
  }

  /** Returns the indexes of the entries that SQS accepted. A response with status 200 can list failures. */
  async function sendBatch(batch: Entry[]): Promise<Set<number>> {
    const { client, SendMessageBatchCommand } = await loadClient();
    const Entries = batch.map(({ message }, index) => ({ Id: String(index), ...message }));
    const { Successful = [] } = await client.send(new SendMessageBatchCommand({ QueueUrl: queueUrl, Entries }));
    return new Set(Successful.map(({ Id }) => Number(Id)));
  }

  function flush(): void {
    for (const batch of splitIntoBatches(pending.splice(0))) {
      const accepted = batch.length > 1 ? sendBatch(batch) : Promise.resolve(new Set<number>());
      for (const [index, entry] of batch.entries()) {
        // The SDK does not retry a failed entry. Sent alone, it gets the SDK's retries and an error of its own.
        entry.result.resolve(accepted.then((indexes) => (indexes.has(index) ? undefined : sendMessage(entry))));
      }
    }
  }

  return async (dueAt, event) => {
    await loadClient();
    // Rounded up, since an event that is delivered early finds nothing due.
    const seconds = Math.ceil((dueAt - now()) / 1000);
    const message = {
      MessageBody: encodeEvent(event),
      DelaySeconds: Math.min(Math.max(seconds, 0), MAX_DELAY_SECONDS),
    };
    const result = Promise.withResolvers<void>();
    if (pending.push({ message, result }) === 1) process.nextTick(flush);
    return result.promise;
  };
}

/** Every rejected code point is below U+10000 and inside a JSON string, where `\uXXXX` means the same. */
function encodeEvent(event: ScheduledEvent): string {
  const escapeCharacter = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(event).replace(REJECTED_CHARACTERS, escapeCharacter);
}

function splitIntoBatches(entries: Entry[]): Entry[][] {
  const batches: Entry[][] = [];
  let batchBytes = 0;
  for (const entry of entries) {
    const bytes = Buffer.byteLength(entry.message.MessageBody);
    const batch = batches.at(-1);
    if (batch && batch.length < MAX_BATCH_ENTRIES && batchBytes + bytes <= MAX_BATCH_BYTES) {
      batch.push(entry);
      batchBytes += bytes;
    } else {
      batches.push([entry]);
      batchBytes = bytes;
    }
  }
  return batches;
}
