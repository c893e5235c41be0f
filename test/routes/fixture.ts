import { onTestFinished } from 'vitest';
import type { HostOptions } from '../../src/hosts/embedded/host.ts';
import type { BeginRequest } from '../../src/protocol/requests.ts';
import { buildMessages } from '../../test-support/builders.ts';
import { TestContext } from '../../test-support/driver/test-context.ts';
import { TestService } from '../../test-support/driver/test-service.ts';
import { HostNetwork } from '../../test-support/network.ts';

/** Creates a `HostNetwork` whose services are driven through `TestService`. */
export function createNetworkFixture() {
  const network = new HostNetwork();
  onTestFinished(network.close);
  const context = new TestContext('fake', { now: network.clock.now, advanceTime: network.advanceTime } as never);

  /** Starts a host with one service, which accepts the DEFAULT contract. */
  async function startBroker(name: string, service: string, options: HostOptions = {}) {
    const catalog = { services: { [service]: { contracts: ['DEFAULT'] } }, ...options.catalog };
    const host = await network.start(name, { ...options, catalog });
    const testService = new TestService(context, host, service);
    return Object.assign(testService, {
      host,
      url: host.url,
      /** Adds `peer`, and routes the service `to` to it and to `otherPeers`. */
      addRoute: (to: string, peer: string, definition: object, ...otherPeers: string[]) =>
        host.admin.applyCatalog({ peers: { [peer]: definition }, routes: { [to]: [peer, ...otherPeers] } }),
      beginTo: (to: string, request: Partial<BeginRequest> = {}) =>
        testService.begin({ name: to }, { messages: buildMessages('hello'), ...request }),
      getPeer: async (peer: string) => (await host.admin.peers()).peers.find((view) => view.name === peer),
    });
  }

  /** Shop on `east` and Stock on `west`, each routed to the other. */
  async function startBrokerPair(east: HostOptions = {}, west: HostOptions = {}) {
    const [shop, stock] = await Promise.all([startBroker('east', 'Shop', east), startBroker('west', 'Stock', west)]);
    await shop.addRoute('Stock', 'west', { url: stock.url });
    await stock.addRoute('Shop', 'east', { url: shop.url });
    return { shop, stock };
  }
  return { network, startBroker, startBrokerPair };
}
