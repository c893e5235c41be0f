import { createChildProcessRunner } from '../child-process.ts';
import type * as boxOfficeModel from '../model/box-office.ts';
import type * as throttlingModel from '../model/throttling.ts';
import type { Section } from './section.ts';

type Overrides = Partial<throttlingModel.Experiment>;

export const withThrottlingModel = createChildProcessRunner<typeof throttlingModel>('model/throttling.ts');
export const withBoxOfficeModel = createChildProcessRunner<typeof boxOfficeModel>('model/box-office.ts');

const withFault = (kind: (typeof throttlingModel.faultKinds)[number], seconds: number): Overrides => ({
  fault: { kind, delayMs: 2000, durationMs: seconds * 1000 },
});

const conditions: [string, Overrides][] = [
  ['No fault', {}],
  ['The account is throttled for 0.5 s', withFault('account', 0.5)],
  ['The account is throttled for 120 s', withFault('account', 120)],
  ['The target is throttled for 120 s', withFault('target', 120)],
  ['DynamoDB throttles for 20 s', withFault('storage', 20)],
  ['Lambda responds with 500 for 20 s', withFault('serviceError', 20)],
  ['A quota of 10', { quota: 10 }],
  ['A quota of 10, and 18 requests wait', { quota: 10, waitingCallerCount: 18 }],
  ['A quota of 10, and the groups are on 20 queues', { quota: 10, queueCount: 20, groupCount: 30 }],
];

/** A drain of 600 groups by 8 pushed readers under each condition, and the box office under a quota. */
export const runThrottlingSection: Section = async function* ({ quick }) {
  const defaults = {
    reader: 'push',
    queueCount: 1,
    groupCount: quick ? 100 : 600,
    readerCount: 8,
    handlerMs: 200,
  } as const;
  for (const [condition, overrides] of quick ? conditions.slice(0, 2) : conditions) {
    const observed = await withThrottlingModel((model) => model.runExperiment({ ...defaults, ...overrides }));
    const { drainMs, resumeMs, failureCount, wrongStateCount } = observed;
    if (wrongStateCount > 0) throw new Error(`${condition}: ${wrongStateCount} groups do not show one commit.`);
    const times = { 'Drain, s': drainMs / 1000, 'Resumes after, ms': resumeMs };
    yield ['throttling', { Condition: condition, ...times, 'Failures counted': failureCount }];
  }
  for (const quota of quick ? [10] : [1000, 10]) {
    const { durationMs, throttleCount } = await withBoxOfficeModel((model) => model.measureBoxOffice(quota, 20));
    yield ['box-office', { Quota: quota, Seconds: durationMs / 1000, 'Throttled invocations': throttleCount }];
  }
};
