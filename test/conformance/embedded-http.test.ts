import { createEmbeddedTarget } from './embedded.ts';
import { registerConformanceSuite } from './suite.ts';

registerConformanceSuite(createEmbeddedTarget('http'));
