import { basename } from 'node:path';
import { describe, test } from 'vitest';
import type { ConformanceTarget } from '../../test-support/driver/deployment.ts';
import { TestContext } from '../../test-support/driver/test-context.ts';

const REQUIREMENTS = {
  /** The case spans over a minute, or asserts that something has not yet happened at an exact time. */
  fakeClock: (target: ConformanceTarget) => target.clock === 'fake',
  /** Both services must be on one broker, such as for an error that depends on the opposite endpoint's state. */
  oneBroker: (target: ConformanceTarget) => target.brokers === 1,
  /** The case needs a status that a polling peer cannot report, since such a peer sends only its read position. */
  callablePeers: (target: ConformanceTarget) => !target.pollsPeer,
  http: (target: ConformanceTarget) => target.access === 'http',
  direct: (target: ConformanceTarget) => target.access === 'direct',
};

type Requirement = keyof typeof REQUIREMENTS;
type RegisterCase = (title: string, run: (context: TestContext) => Promise<void>) => void;
/** Registers a case. `it.requires(...)` registers it only on targets that meet every requirement. */
export type CaseRegistrar = RegisterCase & { requires(...requirements: Requirement[]): RegisterCase };

const caseModules = import.meta.glob<(it: CaseRegistrar) => void>('./cases/*.ts', { eager: true, import: 'default' });
/** Its cases make up to 81 consecutive invocations, so they run last, when an emulator has the least other load. */
const runsLast = (path: string): boolean => path.endsWith('/known-faults.ts');
const orderedModules = Object.entries(caseModules).toSorted(([a], [b]) => Number(runsLast(a)) - Number(runsLast(b)));

/** Registers every case that `target` can run. */
export function registerConformanceSuite(target: ConformanceTarget): void {
  const options = { concurrent: target.clock === 'real', timeout: target.clock === 'real' ? 240_000 : 90_000 };
  describe(target.name, options, () => {
    for (const [path, registerCases] of orderedModules) {
      const cases: Parameters<RegisterCase>[] = [];
      const requires = (...requirements: Requirement[]): RegisterCase => {
        return (...testCase) => requirements.every((name) => REQUIREMENTS[name](target)) && cases.push(testCase);
      };
      registerCases(Object.assign(requires(), { requires }));
      const fileName = basename(path, '.ts');
      if (cases.length === 0 || (target.caseFiles && !target.caseFiles.includes(fileName))) continue;

      describe(fileName, () => {
        for (const [title, run] of cases) {
          test(title, async ({ onTestFinished }) => {
            const deployment = await target.open();
            onTestFinished(() => deployment.close());
            await run(new TestContext(target.clock, deployment));
          });
        }
      });
    }
  });
}
