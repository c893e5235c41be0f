import { expect } from 'vitest';
import { createHttpClient } from '../../src/http/client/http-client.ts';
import { type TestKit, type TestKitOptions, testKit } from '../../src/testing.ts';
import type { ConformanceTarget, Deployment } from '../../test-support/driver/deployment.ts';
import { acceptMissingTarget } from '../../test-support/missing-target.ts';
import { createPullHandler, handlePush } from './activation-targets.ts';

/** Starts a separate test kit for each case, so that advancing its clock affects no other case. */
export async function startEmbeddedDeployment(
  access: ConformanceTarget['access'],
  options?: TestKitOptions,
): Promise<Deployment & { kit: TestKit }> {
  const kit = await testKit({
    now: '2040-01-01T00:00:00Z',
    functions: { push: handlePush, pull: (event) => createPullHandler(broker.api)(event) },
    ...options,
  });
  const { url, api, admin, dynamodb } = kit;
  const broker = access === 'http' ? { ...createHttpClient({ url }), url } : { api, admin, dynamodb };
  return {
    kit,
    initiatorBroker: broker,
    targetBroker: broker,
    activationTargets: { push: 'push', pull: 'pull' },
    events: kit.events,
    now: kit.now,
    advanceTime: kit.advance,
    close: kit.close,
  };
}

export function createEmbeddedTarget(access: ConformanceTarget['access']): ConformanceTarget {
  return {
    name: `the embedded host, ${access === 'http' ? 'over HTTP' : 'direct'}`,
    clock: 'fake',
    access,
    brokers: 1,
    async open() {
      const deployment = await startEmbeddedDeployment(access, { wrapPorts: acceptMissingTarget });
      async function close(): Promise<void> {
        const errorEvents = deployment.events.filter(({ event }) => event === 'error' || event === 'deferred');
        await deployment.close();
        // No faults are injected here, so an error event is a bug even if the sweep recovers from it.
        expect(errorEvents).toEqual([]);
      }
      return { ...deployment, close };
    },
  };
}
