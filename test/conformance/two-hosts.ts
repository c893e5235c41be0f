import { expect } from 'vitest';
import { createHttpClient } from '../../src/http/client/http-client.ts';
import type { BrokerAccess, ConformanceTarget } from '../../test-support/driver/deployment.ts';
import { acceptMissingTarget } from '../../test-support/missing-target.ts';
import { HostNetwork } from '../../test-support/network.ts';
import { createPullHandler, handlePush } from './activation-targets.ts';

/** Two embedded hosts. With `pollsPeer`, the target's host cannot call the initiator's host. */
export function createTwoHostTarget({ pollsPeer = false } = {}): ConformanceTarget {
  return {
    name: pollsPeer ? 'an embedded host that polls another' : 'two embedded hosts',
    clock: 'fake',
    access: 'http',
    brokers: 2,
    pollsPeer,
    async open() {
      const network = new HostNetwork();
      async function startBroker(peerName: string): Promise<BrokerAccess> {
        const functions = { push: handlePush, pull: (event) => createPullHandler(access.api)(event) };
        const { url } = await network.start(peerName, { functions, wrapPorts: acceptMissingTarget });
        const access = { ...createHttpClient({ url }), url, peerName };
        return access;
      }
      const [east, west] = await Promise.all([startBroker('east'), startBroker('west')]);
      await west.admin.applyCatalog({ peers: { east: pollsPeer ? {} : { url: east.url } } });
      await east.admin.applyCatalog({ peers: { west: { url: west.url, collect: pollsPeer } } });
      async function close(): Promise<void> {
        const errorEvents = network.events.filter(({ event }) => ['error', 'deferred', 'peer_stuck'].includes(event));
        await network.close();
        expect(errorEvents).toEqual([]);
      }
      const { events, clock, advanceTime } = network;
      return {
        initiatorBroker: east,
        targetBroker: west,
        activationTargets: { push: 'push', pull: 'pull' },
        events,
        now: clock.now,
        advanceTime,
        close,
      };
    },
  };
}
