import { StoreError } from '../../src/ports/store.ts';
import type { FaultInjector, Latencies } from './fault-injector.ts';

/**
 * The service side of one call. It runs when the request arrives, and may wait `serviceMs` before it calls `respond`.
 */
export type RequestHandler<T> = (respond: (outcome: T | Error) => void, serviceMs: number) => void;

/** Simulates one round trip to a service, with latency, throttling, and lost or late requests and responses. */
export function simulateCall<T>(
  faults: FaultInjector,
  kind: keyof Latencies,
  handleRequest: RequestHandler<T>,
): Promise<T> {
  const { scheduler, random } = faults;
  const roundTripMs = faults.sampleLatencyMs(kind);
  const requestMs = roundTripMs * random.uniform(0.1, 0.5);
  const serviceMs = (roundTripMs - requestMs) * random.uniform(0.3, 0.9);

  return new Promise((resolve, reject) => {
    const respond = (outcome: T | Error, delayMs = roundTripMs - requestMs - serviceMs): void =>
      scheduler.schedule(delayMs, () => {
        if (outcome instanceof Error) reject(outcome);
        else resolve(outcome);
        return true;
      });
    const timeOut = (): void =>
      respond(new StoreError('unknown', 'No response was received.'), random.logUniform(1, 3000));

    if (faults.shouldInject('throttle')) return respond(new StoreError('busy', 'Throttled.'), roundTripMs);
    if (faults.shouldInject('lostRequest')) return timeOut();
    const isLate = kind !== 'read' && faults.shouldInject('lateWrite');
    const isResponseLost = isLate || (kind !== 'read' && faults.shouldInject('lostResponse'));
    if (isResponseLost) timeOut();
    scheduler.schedule(isLate ? random.logUniform(20, 20_000) : requestMs, () =>
      handleRequest(isResponseLost ? () => {} : respond, serviceMs),
    );
  });
}
