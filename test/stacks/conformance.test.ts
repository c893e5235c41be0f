import { inject } from 'vitest';
import { registerConformanceSuite } from '../conformance/suite.ts';
import { createRealTimeDeployment, parley } from './brokers.ts';

registerConformanceSuite({
  name: 'the stacks, through API Gateway',
  clock: 'real',
  access: 'http',
  brokers: 1,
  caseFiles: inject('stacks').topics,
  open: async () => createRealTimeDeployment(parley, parley),
});
