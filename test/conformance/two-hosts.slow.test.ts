import { registerConformanceSuite } from './suite.ts';
import { createTwoHostTarget } from './two-hosts.ts';

registerConformanceSuite(createTwoHostTarget());
