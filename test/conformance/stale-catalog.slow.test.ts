import { createEmbeddedTarget } from './embedded.ts';
import { withStaleCatalog } from './stale-catalog.ts';
import { registerConformanceSuite } from './suite.ts';

const target = createEmbeddedTarget('direct');

registerConformanceSuite({
  ...target,
  name: 'a new process for each call, with a stale catalog',
  async open() {
    const deployment = await target.open();
    const broker = withStaleCatalog(deployment.initiatorBroker, deployment.kit.ports);
    return { ...deployment, initiatorBroker: broker, targetBroker: broker };
  },
});
