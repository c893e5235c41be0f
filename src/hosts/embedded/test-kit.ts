import { UpdateTimeToLiveCommand } from '@aws-sdk/client-dynamodb';
import { attributes } from '../../adapters/dynamodb/tables.ts';
import { type Connection, createConnection } from '../../client/connection.ts';
import type { BrokerEvent } from '../../ports/events.ts';
import type { BrokerOptions } from '../../ports/ports.ts';
import { type Duration, toMs } from '../../protocol/duration.ts';
import { ParleyError } from '../../protocol/errors.ts';
import { durationSchema } from '../../protocol/fields.ts';
import { parseInput } from '../../protocol/validate.ts';
import { createFakeClock, type FakeClock } from './clock.ts';
import { type Host, type HostOptions, startHost } from './host.ts';
import { tableNames } from './storage/open-storage.ts';

export interface TestKitOptions extends Omit<HostOptions, 'clock' | 'data' | 'dynamodb'> {
  /** Where the clock starts. Default: the real time. */
  now?: Date | number | string;
}

export interface TestKit extends Omit<Host, 'sweep' | 'engine'>, Pick<Connection, 'as' | 'queue'> {
  /** A direct connection, for code that takes one. */
  connection: Connection;
  /** Every event that the broker has reported, such as failures, quarantines and messages set aside. */
  events: BrokerEvent[];
  /** The broker's time, in epoch ms. It changes only in `advance`. */
  now(): number;
  /** Advances the clock, stopping at each due time to run the due work and all work that it causes. */
  advance(by: Duration): Promise<void>;
}

/**
 * The real broker on a temporary engine, with a fake clock. Call `close` when done, or declare it with `await using`.
 */
export async function testKit({ now = Date.now(), ...options }: TestKitOptions = {}): Promise<TestKit> {
  const startTime = new Date(now).getTime();
  if (Number.isNaN(startTime))
    throw new ParleyError(
      'invalid_request',
      `now is ${JSON.stringify(now)}, which is not a date such as "2030-01-01T00:00:00Z".`,
    );
  const clock = createFakeClock(startTime);
  const events: BrokerEvent[] = [];
  const {
    sweep,
    engine: _,
    ...host
  } = await startHost({
    ...options,
    clock,
    report(event) {
      events.push(event);
      return options.report?.(event);
    },
    wrapPorts(ports) {
      const portsWithoutLinger: BrokerOptions = { ...ports, lingerMs: 0 };
      return options.wrapPorts?.(portsWithoutLinger) ?? portsWithoutLinger;
    },
  });
  // The engine applies TTL by the real clock, which would remove records early from a kit that starts in the past.
  const TimeToLiveSpecification = { AttributeName: attributes.ttl, Enabled: false };
  await host.dynamodb.send(
    new UpdateTimeToLiveCommand({ TableName: tableNames.conversations, TimeToLiveSpecification }),
  );

  const scheduler = { settle: host.settle, getNextDueTime: host.broker.getNextDueTime, sweep };
  // Concurrent calls are serialized, so that together they advance the clock by their sum.
  let lastAdvance: Promise<unknown> = Promise.resolve();
  async function advance(by: Duration): Promise<void> {
    const durationMs = toMs(parseInput(durationSchema, by, 'duration'));
    const currentAdvance = lastAdvance.then(() => advanceClock(clock, scheduler, clock.now() + durationMs));
    lastAdvance = currentAdvance.catch(() => {});
    await currentAdvance;
  }

  await host.settle();
  const connection = createConnection(host);
  const as = connection.as.bind(connection);
  return { ...host, connection, as, queue: connection.queue.bind(connection), events, now: clock.now, advance };
}

/** Advances `clock` to `endTime`, stopping at each due record and scheduled callback until the broker is idle. */
export async function advanceClock(
  clock: FakeClock,
  { settle, getNextDueTime, sweep }: Pick<Host, 'settle' | 'sweep'> & Pick<Host['broker'], 'getNextDueTime'>,
  endTime: number,
): Promise<void> {
  await settle();
  while (clock.now() < endTime) {
    const dueAt = await getNextDueTime();
    const nextRecordDueAt = dueAt !== undefined && dueAt > clock.now() ? dueAt : Number.POSITIVE_INFINITY;
    clock.advanceTo(Math.min(endTime, nextRecordDueAt, clock.getNextDueTime() ?? endTime));
    await settle();
    if (dueAt === undefined || dueAt > clock.now()) continue;
    sweep();
    await settle();
  }
}
