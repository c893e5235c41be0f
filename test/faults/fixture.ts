import { onTestFinished } from 'vitest';
import type { BrokerOptions } from '../../src/ports/ports.ts';
import { TestContext } from '../../test-support/driver/test-context.ts';
import { startEmbeddedDeployment } from '../conformance/embedded.ts';

/** Creates a `TestContext` on an embedded broker whose ports are overridden by `replacePorts`. */
export async function createFaultFixture(replacePorts: (ports: BrokerOptions) => Partial<BrokerOptions> = () => ({})) {
  const { kit, ...deployment } = await startEmbeddedDeployment('direct', {
    wrapPorts: (ports) => ({ ...ports, ...replacePorts(ports) }),
  });
  onTestFinished(kit.close);

  /** Advances the clock and runs one sweep per minute, as a deployed broker does. */
  async function advanceWithSweeps(minutes: number): Promise<void> {
    for (let minute = 0; minute < minutes; minute++) {
      await kit.advance('1m');
      await kit.broker.runSweep();
      await kit.settle();
    }
  }
  return { context: new TestContext('fake', deployment), kit, advanceWithSweeps };
}
