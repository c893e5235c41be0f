import { type Experiment, faultKinds, runExperiment } from '../../../bench/model/throttling.ts';
import { Random } from '../../../test-support/simulated-aws/random.ts';
import type { EventCounts } from '../fixture.ts';
import { assertInvariant } from '../model/violation.ts';

const MAX_RESUME_MS = 5000;
const QUOTA = 10;
/** The lock duration of an activation with the default timeout. An interrupted invocation holds its group this long. */
const LOCK_MS = 50_000;

/** One throttle or fault of AWS, or a small quota, against the real broker and library with default settings. */
export async function simulateThrottling(seed: number, { trace = false } = {}): Promise<EventCounts> {
  const random = new Random(seed);
  const experiment = { seed, ...random.pick([planBacklog, planBacklog, planSparseSends, planQuota])(random) };
  if (trace) console.log(experiment);
  const observed = await runExperiment(experiment);
  if (trace) console.log(observed);

  const { fault, quota, queueCount, groupCount, handlerMs } = experiment;
  const { drainMs, resumeMs = 0, failureCount, overlapCount, wrongStateCount, sendErrorCount } = observed;
  assertInvariant(drainMs < Infinity, 'liveness', 'messages were still waiting after 30 minutes');
  assertInvariant(wrongStateCount === 0, 'exactly-once order', `${wrongStateCount} groups do not show one commit`);
  assertInvariant(failureCount === 0, 'failures', `${failureCount} attempts were counted against healthy messages`);
  assertInvariant(
    overlapCount === 0,
    'mutual exclusion',
    `a handler began ${overlapCount} times while another held its group`,
  );
  assertInvariant(
    resumeMs <= MAX_RESUME_MS,
    'recovery',
    `delivery resumed ${Math.round(resumeMs)} ms after the fault ended`,
  );
  if (fault?.kind !== 'storage')
    assertInvariant(sendErrorCount === 0, 'recovery', `${sendErrorCount} sends failed within their timeout`);
  if (quota) {
    const serialMs = queueCount * groupCount * (handlerMs + 150);
    assertInvariant(
      drainMs <= serialMs + LOCK_MS,
      'recovery',
      `it took ${Math.round(drainMs)} ms, and one reader needs ${serialMs}`,
    );
  }
  return { [fault?.kind ?? 'quota']: 1, resumed: observed.resumeMs === undefined ? 0 : 1 };
}

/** The fault begins during a drain, with more waiting groups than it can leave locked. */
function planBacklog(random: Random): Experiment {
  const kind = random.pick(faultKinds);
  const readerCount = random.pick([1, 2, 8]);
  // A missing permission is retried with exponential backoff, so only a brief one resumes within 5 s.
  const isBrief = kind === 'slowTransaction' || kind === 'accessDenied';
  const leavesLocks = kind === 'serviceError' || kind === 'staleSocket';
  return {
    reader: random.pick(['push', 'push', 'pull', 'worker']),
    queueCount: random.pick([1, 1, 3]),
    groupCount: 5 * readerCount + (leavesLocks ? 25 : 5),
    readerCount,
    handlerMs: random.int(200, 600),
    fault: {
      kind,
      delayMs: random.int(0, 800),
      durationMs: isBrief ? 500 : random.logUniform(200, 200_000),
    },
  };
}

/** The fault usually begins while no reader is running. Sends continue during it. */
function planSparseSends(random: Random): Experiment {
  const kind = random.pick(['account', 'account', 'target', 'slowTransaction'] as const);
  const sendIntervalMs = random.int(700, 2000);
  const durationMs = kind === 'slowTransaction' ? sendIntervalMs : random.logUniform(500, 45_000);
  return {
    reader: random.pick(['push', 'push', 'worker']),
    sender: random.pick(['direct', 'library']),
    queueCount: 1,
    groupCount: Math.ceil((durationMs + 10_000) / sendIntervalMs),
    readerCount: random.pick([1, 2]),
    handlerMs: 20,
    sendIntervalMs,
    fault: { kind, delayMs: random.int(0, 2000), durationMs },
  };
}

function planQuota(random: Random): Experiment {
  const queueCount = random.pick([1, 1, 3, 12]);
  return {
    quota: QUOTA,
    reader: random.pick(['push', 'push', 'pull', 'worker']),
    queueCount,
    groupCount: Math.ceil(60 / queueCount),
    readerCount: random.pick([1, 8, 16]),
    handlerMs: random.int(50, 400),
    waitingCallerCount: random.pick([0, 18]),
  };
}
