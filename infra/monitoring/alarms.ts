import { Duration, Token } from 'aws-cdk-lib';
import * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import type { metricsByEvent } from '../../src/adapters/cloudwatch/report.ts';
import { tables } from '../../src/adapters/dynamodb/tables.ts';
import type { TableName } from '../../src/ports/store.ts';
import { formatSuggestion, quoteText } from '../../src/protocol/errors.ts';
import type { FunctionName } from '../functions/assets.ts';
import type { Functions } from '../functions/functions.ts';
import type { Gateway } from '../gateway/gateway.ts';
import type { Storage } from '../storage/storage.ts';
import { validateInteger } from '../validation.ts';

/** Overrides of an alarm's defaults. */
export type AlarmOptions = Partial<
  Pick<cloudwatch.AlarmProps, 'threshold' | 'evaluationPeriods' | 'datapointsToAlarm'>
>;

export const DEFAULT_ALARMS = [
  'age',
  'quarantine',
  'setAside',
  'activation',
  'errors',
  'sweep',
  'throttles',
  'gateway',
] as const;
export const PEER_ALARMS = ['peer', 'lost'] as const;
/** Settings that create one alarm per function, table or index. */
const ALARM_GROUPS = ['crashes', 'functionThrottles', 'tableThrottles'] as const;

type SingleAlarmName = (typeof DEFAULT_ALARMS)[number] | (typeof PEER_ALARMS)[number];
export type AlarmSettingName = SingleAlarmName | (typeof ALARM_GROUPS)[number];
export const ALARM_SETTING_NAMES: readonly AlarmSettingName[] = [...DEFAULT_ALARMS, ...PEER_ALARMS, ...ALARM_GROUPS];

/**
 * `true` or options enable an alarm, and `false` disables it. By default `peer` and `lost` are enabled for a broker
 * with peers, `tableThrottles` with `provisionedCapacity`, `crashes` and `functionThrottles` never, and the rest always.
 */
export type AlarmSettings = Readonly<Partial<Record<AlarmSettingName, boolean | AlarmOptions>>>;

type AlarmName = SingleAlarmName | `${FunctionName}${'Crashes' | 'Throttles'}` | `${TableName}${string}Throttles`;

/** The enabled alarms. */
export type Alarms = Partial<Record<AlarmName, cloudwatch.Alarm>>;

export interface AlarmDefinition extends Partial<cloudwatch.CreateAlarmOptions> {
  name: AlarmName;
  /** The construct's id. Default: `name`. */
  id?: string;
  metric: cloudwatch.IMetric;
  description: string;
}

export type MetricEvent = keyof typeof metricsByEvent;

export interface AlarmSources {
  functions: Functions;
  gateway: Gateway;
  storage: Storage;
  maxQueueAge: Duration;
  getMetric(event: MetricEvent, options?: cloudwatch.MetricOptions): cloudwatch.Metric;
}

const MINUTE = Duration.minutes(1);
const SUM_PER_MINUTE = { statistic: 'Sum', period: MINUTE };
/** Retries absorb a brief throttle, which can span two periods. */
const SUSTAINED_BREACH = { evaluationPeriods: 5, datapointsToAlarm: 3 };

/**
 * Returns the alarms of each setting. CloudWatch bills an alarm per metric, so combining them with metric math would
 * save nothing.
 */
export function defineAlarms(sources: AlarmSources): Record<AlarmSettingName, AlarmDefinition[]> {
  const { functions, gateway, storage, maxQueueAge, getMetric } = sources;
  const maxAgeThreshold = { threshold: maxQueueAge.toSeconds({ integral: false }) };
  const defineAlarm = (
    name: SingleAlarmName,
    metric: cloudwatch.IMetric,
    description: string,
    options: Partial<cloudwatch.CreateAlarmOptions> = {},
  ): AlarmDefinition[] => [{ name, id: capitalize(name), metric, description, ...options }];
  const functionEntries = Object.entries(functions.all) as [FunctionName, lambda.Function][];

  return {
    age: defineAlarm(
      'age',
      getMetric('queue_age'),
      "The age of a queue's oldest pending work exceeds the threshold, in seconds.",
      maxAgeThreshold,
    ),
    // A quarantined conversation is reported every 15 minutes, and the alarm must not clear in between.
    quarantine: defineAlarm(
      'quarantine',
      getMetric('quarantined'),
      'A conversation is quarantined after repeated failures.',
      {
        evaluationPeriods: 4,
      },
    ),
    setAside: defineAlarm(
      'setAside',
      getMetric('set_aside'),
      'Messages were set aside (dead-lettered) without being processed.',
    ),
    activation: defineAlarm(
      'activation',
      getMetric('activation_failed'),
      'An activation target cannot be invoked, or returns without receiving.',
      {
        evaluationPeriods: 2,
      },
    ),
    errors: defineAlarm(
      'errors',
      getMetric('error'),
      'The broker caught an error in its own code or in a call to AWS.',
    ),
    sweep: defineAlarm('sweep', getMetric('sweep_completed', { period: MINUTE }), 'The sweep has stopped completing.', {
      comparisonOperator: cloudwatch.ComparisonOperator.LESS_THAN_THRESHOLD,
      treatMissingData: cloudwatch.TreatMissingData.BREACHING,
      evaluationPeriods: 5,
      datapointsToAlarm: 5,
    }),
    // The concurrency quota is shared, and this one metric also covers the activated targets.
    throttles: defineAlarm(
      'throttles',
      lambda.Function.metricAllThrottles(SUM_PER_MINUTE),
      'Lambda is throttling functions in this account and Region.',
      SUSTAINED_BREACH,
    ),
    gateway: defineAlarm(
      'gateway',
      gateway.api.metricServerError({ statistic: 'Sum' }),
      'The API responded with a 5xx status.',
    ),
    peer: defineAlarm(
      'peer',
      getMetric('peer_stuck'),
      'Transfers to or from a peer have been blocked for longer than the threshold, in seconds.',
      maxAgeThreshold,
    ),
    lost: defineAlarm(
      'lost',
      getMetric('conversation_lost'),
      'A routed conversation was aborted: the peer rejected it, or one of the two brokers was restored.',
    ),
    crashes: functionEntries.map(([name, lambdaFunction]) => ({
      name: `${name}Crashes`,
      metric: lambdaFunction.metricErrors(),
      description: `The ${name} function threw, timed out or ran out of memory.`,
    })),
    functionThrottles: functionEntries.map(([name, lambdaFunction]) => ({
      name: `${name}Throttles`,
      metric: lambdaFunction.metricThrottles(SUM_PER_MINUTE),
      description: `Lambda is throttling the ${name} function.`,
      ...SUSTAINED_BREACH,
    })),
    tableThrottles: (Object.keys(tables) as TableName[]).flatMap((name) => defineTableAlarms(storage, name)),
  };
}

/** A table's metrics do not include its indexes. */
function defineTableAlarms(storage: Storage, name: TableName): AlarmDefinition[] {
  const table = storage.tables[name];
  return ['', ...tables[name].indexes].flatMap((index) =>
    ['Read', 'Write'].map((operation) => ({
      name: `${name}${capitalize(index)}${operation}Throttles` as const,
      metric: table.metric(`${operation}ThrottleEvents`, {
        ...SUM_PER_MINUTE,
        dimensionsMap: { TableName: table.tableName, ...(index && { GlobalSecondaryIndexName: index }) },
      }),
      description: `DynamoDB is throttling ${operation.toLowerCase()}s on ${index && `the ${index} index of `}the ${name} table.`,
      ...SUSTAINED_BREACH,
    })),
  );
}

/** Throws if `settings` names an unknown alarm. */
export function validateAlarmNames(settings: AlarmSettings): void {
  for (const name of Object.keys(settings)) {
    if (ALARM_SETTING_NAMES.includes(name as AlarmSettingName)) continue;
    const suggestion = formatSuggestion(name, ALARM_SETTING_NAMES) || ` Use one of ${ALARM_SETTING_NAMES.join(', ')}.`;
    throw new Error(`alarms has the unknown name ${quoteText(name)}.${suggestion}`);
  }
}

/** Merges the user's `options` for the setting `prop` into an alarm's defaults, and validates the result. */
export function resolveAlarmOptions(
  prop: string,
  defaults: Partial<cloudwatch.CreateAlarmOptions>,
  options: AlarmOptions,
): cloudwatch.CreateAlarmOptions {
  const threshold = options.threshold ?? defaults.threshold ?? 1;
  const evaluationPeriods = options.evaluationPeriods ?? defaults.evaluationPeriods ?? 1;
  // With `evaluationPeriods` alone, every period must breach, as in CloudWatch.
  const datapointsToAlarm = options.datapointsToAlarm ?? options.evaluationPeriods ?? defaults.datapointsToAlarm ?? 1;
  if (!Token.isUnresolved(threshold) && !(threshold > 0 && Number.isFinite(threshold))) {
    throw new Error(`${prop}.threshold is ${threshold}. Use a number above zero.`);
  }
  // An alarm evaluates at most one day, and the longest period here is five minutes.
  validateInteger(`${prop}.evaluationPeriods`, evaluationPeriods, 1, 288);
  validateInteger(`${prop}.datapointsToAlarm`, datapointsToAlarm, 1, evaluationPeriods);
  return {
    comparisonOperator: cloudwatch.ComparisonOperator.GREATER_THAN_OR_EQUAL_TO_THRESHOLD,
    // Only failures are reported, so missing data means no failures.
    treatMissingData: cloudwatch.TreatMissingData.NOT_BREACHING,
    ...defaults,
    threshold,
    evaluationPeriods,
    datapointsToAlarm,
  };
}

function capitalize(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
