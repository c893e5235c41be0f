export const HOURS_PER_MONTH = 730;

/** US dollars per million of each billed unit: us-east-1, first tier, before any free allowance. */
export const prices = {
  writeUnits: 0.625,
  readUnits: 0.125,
  s3Puts: 5,
  s3Gets: 0.4,
  s3GbMonths: 23_000,
  sqsRequests: 0.4,
  fifoRequests: 0.5,
  invocations: 0.2,
  gbSeconds: 13.3334,
  gatewayRequests: 1,
} as const;

export type BilledCounter = keyof typeof prices;
/** `calls` are requests to DynamoDB. `wastedUnits` are the part of `writeUnits` spent on rejected writes. */
const counters = [...(Object.keys(prices) as BilledCounter[]), 'calls', 'wastedUnits', 's3Deletes'] as const;
export type Usage = Record<(typeof counters)[number], number>;

export const countersByBill = {
  dynamodb: ['writeUnits', 'readUnits'],
  storage: ['writeUnits', 'readUnits', 's3Puts', 's3Gets', 's3GbMonths'],
  sqs: ['sqsRequests', 'fifoRequests'],
  lambda: ['invocations', 'gbSeconds'],
  gateway: ['gatewayRequests'],
  all: Object.keys(prices) as BilledCounter[],
} as const satisfies Record<string, readonly BilledCounter[]>;

export function sumNumbers(values: number[]): number {
  return values.reduce((sum, value) => sum + value, 0);
}

/** The cost of a million times `usage`, for the counters in `bill`. */
export function getDollarsPerMillion(usage: Usage, bill: readonly BilledCounter[] = countersByBill.all): number {
  return bill.reduce((sum, counter) => sum + usage[counter] * prices[counter], 0);
}

export function sumUsages(usages: Partial<Usage>[], factor = 1): Usage {
  const sumCounter = (counter: keyof Usage): number => usages.reduce((sum, usage) => sum + (usage[counter] ?? 0), 0);
  return Object.fromEntries(counters.map((counter) => [counter, sumCounter(counter) * factor])) as Usage;
}

/** Usage by line label. A label is `component: operation`, such as `send: query slot`. */
export class UsageLedger {
  readonly lines = new Map<string, Usage>();

  add(line: string, usage: Partial<Usage>): void {
    const sum = this.lines.get(line) ?? sumUsages([]);
    this.lines.set(line, sum);
    for (const counter in usage) sum[counter as keyof Usage] += usage[counter as keyof Usage] ?? 0;
  }

  getTotal(includesLine: (line: string) => boolean = () => true): Usage {
    return sumUsages([...this.lines].flatMap(([line, usage]) => (includesLine(line) ? [usage] : [])));
  }

  /** This ledger minus `baseline`, divided by `messageCount`. */
  subtractPerMessage(baseline: UsageLedger, messageCount = 1): UsageLedger {
    const difference = new UsageLedger();
    for (const [line, usage] of this.lines) difference.add(line, sumUsages([usage], 1 / messageCount));
    for (const [line, usage] of baseline.lines) difference.add(line, sumUsages([usage], -1 / messageCount));
    return difference;
  }
}
