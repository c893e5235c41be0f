import { afterAll, beforeAll } from 'vitest';
import { type Host, startHost } from '../../src/hosts/embedded/host.ts';
import { createHttpClient } from '../../src/http/client/http-client.ts';
import { handlePush } from '../conformance/activation-targets.ts';
import { registerConformanceSuite } from '../conformance/suite.ts';
import { activationTargets, connectToPeer, createRealTimeDeployment } from './brokers.ts';

const south = connectToPeer('South');
let kiosk: Host;

beforeAll(async () => {
  await south.admin.applyCatalog({ peers: { kiosk: {} } });
  const catalog = { peers: { South: { url: south.url, collect: true } } };
  kiosk = await startHost({ name: 'kiosk', catalog, functions: { [activationTargets.push]: handlePush } });
});
afterAll(() => kiosk.close());

registerConformanceSuite({
  name: 'an embedded host that polls a stack',
  clock: 'real',
  access: 'http',
  brokers: 2,
  pollsPeer: true,
  open: async () =>
    createRealTimeDeployment({ ...createHttpClient({ url: kiosk.url }), url: kiosk.url, peerName: 'kiosk' }, south),
});
