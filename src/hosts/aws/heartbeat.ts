import type { Broker } from '../../broker/broker.ts';
import type { BrokerOptions } from '../../ports/ports.ts';

/** Reports `sweep_completed` only after the sweep has returned, so one that throws or times out sends no heartbeat. */
export async function sweepWithHeartbeat(
  broker: Pick<Broker, 'runSweep'>,
  report: BrokerOptions['report'],
): Promise<void> {
  await broker.runSweep();
  report?.({ event: 'sweep_completed' });
}
