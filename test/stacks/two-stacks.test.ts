import { beforeAll } from 'vitest';
import { registerConformanceSuite } from '../conformance/suite.ts';
import { connectToPeer, createRealTimeDeployment, registerPeers } from './brokers.ts';

const [west, north] = [connectToPeer('West'), connectToPeer('North')];

beforeAll(() => registerPeers(west, north));

registerConformanceSuite({
  name: 'two stacks',
  clock: 'real',
  access: 'http',
  brokers: 2,
  open: async () => createRealTimeDeployment(west, north),
});
