import { Duration } from 'aws-cdk-lib';
import * as cloudwatch from 'aws-cdk-lib/aws-cloudwatch';
import { SnsAction } from 'aws-cdk-lib/aws-cloudwatch-actions';
import type { ITopic } from 'aws-cdk-lib/aws-sns';
import { Construct } from 'constructs';
import { METRIC_NAMESPACE, metricsByEvent } from '../../src/adapters/cloudwatch/report.ts';
import type { Functions } from '../functions/functions.ts';
import { validatePositiveDuration } from '../validation.ts';
import { allowAlarmNotifications } from './alarm-topic.ts';
import {
  ALARM_SETTING_NAMES,
  type AlarmDefinition,
  type AlarmSettingName,
  type AlarmSettings,
  type AlarmSources,
  type Alarms,
  DEFAULT_ALARMS,
  defineAlarms,
  type MetricEvent,
  resolveAlarmOptions,
  validateAlarmNames,
} from './alarms.ts';

export interface MonitoringOptions {
  /** The queue age at which the `age` alarm fires. Default: 15 minutes. */
  readonly maxQueueAge?: Duration;
  /** Enables, disables or tunes alarms by name. `false` disables all of them. Default: see `AlarmSettings`. */
  readonly alarms?: AlarmSettings | false;
  /** Creates a CloudWatch dashboard. Default: false. */
  readonly dashboard?: boolean;
}

export interface BrokerMetricOptions extends cloudwatch.MetricOptions {
  /** Default: all of the broker's queues together. */
  readonly queue?: string;
}

interface MonitoringProps extends MonitoringOptions, Pick<AlarmSources, 'functions' | 'gateway' | 'storage'> {
  name: string;
}

/** The broker's metrics, alarms and dashboard. */
export class Monitoring extends Construct {
  readonly alarms: Alarms = {};
  readonly dashboard?: cloudwatch.Dashboard;
  private readonly brokerName: string;
  private readonly settings: AlarmSettings | false;
  private readonly definitions: Record<AlarmSettingName, AlarmDefinition[]>;
  /** The dashboard reads this array at synthesis, so it also shows alarms that are enabled later. */
  private readonly alarmList: cloudwatch.Alarm[] = [];
  private readonly topics = new Set<ITopic>();

  constructor(scope: Construct, id: string, props: MonitoringProps) {
    super(scope, id);
    const { alarms: settings = {}, maxQueueAge = Duration.minutes(15) } = props;
    validatePositiveDuration('maxQueueAge', maxQueueAge);
    const explicitSettings = settings || {};
    validateAlarmNames(explicitSettings);
    this.brokerName = props.name;
    this.settings = settings;
    this.definitions = defineAlarms({ ...props, maxQueueAge, getMetric: this.metric.bind(this) });
    this.enableAlarms([...DEFAULT_ALARMS, ...ALARM_SETTING_NAMES.filter((name) => explicitSettings[name])]);
    if (props.dashboard) this.dashboard = this.createDashboard(props.functions);
  }

  /** Creates those of the named alarms that do not exist yet and that the `alarms` prop does not disable. */
  enableAlarms(settingNames: readonly AlarmSettingName[]): void {
    for (const settingName of settingNames) {
      const setting = this.settings && (this.settings[settingName] ?? true);
      if (!setting) continue;
      for (const { name, id = name, metric, description, ...defaults } of this.definitions[settingName]) {
        if (this.alarms[name]) continue;
        const alarm = new cloudwatch.Alarm(this, id, {
          metric,
          alarmDescription: `${this.brokerName}: ${description}`,
          ...resolveAlarmOptions(`alarms.${settingName}`, defaults, setting === true ? {} : setting),
        });
        this.alarms[name] = alarm;
        this.alarmList.push(alarm);
        for (const topic of this.topics) addTopicActions(alarm, topic);
      }
    }
  }

  /** Makes every alarm notify `topic`, including alarms that are enabled later. */
  addTopic(topic: ITopic): void {
    if (this.topics.has(topic)) return;
    allowAlarmNotifications(this, topic);
    this.topics.add(topic);
    for (const alarm of this.alarmList) addTopicActions(alarm, topic);
  }

  metric(event: MetricEvent, { queue, ...options }: BrokerMetricOptions = {}): cloudwatch.Metric {
    return new cloudwatch.Metric({
      namespace: METRIC_NAMESPACE,
      metricName: metricsByEvent[event].name,
      dimensionsMap: { broker: this.brokerName, ...(queue && { queue }) },
      statistic: getStatistic(event),
      ...options,
    }).attachTo(this);
  }

  private createDashboard({ all, logGroup }: Functions): cloudwatch.Dashboard {
    const createGraph = (title: string, left: cloudwatch.IMetric[]): cloudwatch.IWidget =>
      new cloudwatch.GraphWidget({ title, left, width: 8, leftYAxis: { min: 0 } });
    const getFunctionMetrics = (name: string, statistic: string): cloudwatch.IMetric[] =>
      Object.entries(all).map(([label, lambdaFunction]) => lambdaFunction.metric(name, { label, statistic }));
    const statusWidget = new cloudwatch.AlarmStatusWidget({
      title: this.brokerName,
      alarms: this.alarmList,
      width: 24,
    });
    return new cloudwatch.Dashboard(this, 'Dashboard', {
      widgets: [
        ...(this.alarmList.length > 0 ? [[statusWidget]] : []),
        [
          createGraph('Queue age, by queue', [this.createQueueSearch('queue_age')]),
          createGraph('Failed attempts, by queue', [this.createQueueSearch('failed')]),
          createGraph(
            'Requires operator action',
            (['quarantined', 'set_aside', 'activation_failed'] as const).map((event) => this.metric(event)),
          ),
        ],
        [
          createGraph('Invocations', getFunctionMetrics('Invocations', 'Sum')),
          createGraph('Throttled by Lambda', getFunctionMetrics('Throttles', 'Sum')),
          createGraph('Broker errors, and work deferred to the sweep', [
            this.metric('error'),
            this.metric('deferred'),
            ...getFunctionMetrics('Errors', 'Sum'),
          ]),
        ],
        [
          new cloudwatch.LogQueryWidget({
            title: 'Recent warnings and errors',
            logGroupNames: [logGroup.logGroupName],
            queryLines: [
              'fields @timestamp, event, queue, peer, service, conversation, reason, error',
              'filter level in ["WARN", "ERROR"]',
              'sort @timestamp desc',
              'limit 50',
            ],
            width: 24,
          }),
        ],
      ],
    });
  }

  /** Returns one series per queue. It is a search expression, since queues can be added after deployment. */
  private createQueueSearch(event: MetricEvent): cloudwatch.IMetric {
    const terms = `{${METRIC_NAMESPACE},broker,queue} MetricName="${metricsByEvent[event].name}" broker="${this.brokerName}"`;
    return new cloudwatch.MathExpression({ expression: `SEARCH('${terms}', '${getStatistic(event)}')`, label: '' });
  }
}

function addTopicActions(alarm: cloudwatch.Alarm, topic: ITopic): void {
  alarm.addAlarmAction(new SnsAction(topic));
  alarm.addOkAction(new SnsAction(topic));
}

function getStatistic(event: MetricEvent): string {
  return metricsByEvent[event].unit === 'Seconds' ? 'Maximum' : 'Sum';
}
