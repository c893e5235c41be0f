// Evaluates synthesized alarms against datapoints, by CloudWatch's rules for periods, statistics and missing data.
import type { TemplateReader } from './policies.ts';

export interface Datapoint {
  namespace: string;
  name: string;
  dimensions: Record<string, string>;
  /** Epoch milliseconds. */
  timestamp: number;
  value: number;
}

const STATISTICS = {
  Sum: (values: number[]) => values.reduce((sum, value) => sum + value, 0),
  Maximum: (values: number[]) => Math.max(...values),
};
const COMPARISONS = {
  GreaterThanOrEqualToThreshold: (value: number, threshold: number) => value >= threshold,
  LessThanThreshold: (value: number, threshold: number) => value < threshold,
};
const IS_MISSING_DATA_BREACHING = { breaching: true, notBreaching: false };

/** The datapoints that CloudWatch extracts from a log line in the embedded metric format. */
export function parseEmbeddedMetrics(line: string): Datapoint[] {
  const entry = JSON.parse(line);
  return (entry._aws?.CloudWatchMetrics ?? []).flatMap(({ Namespace, Dimensions, Metrics }) =>
    Dimensions.flatMap((names: string[]) =>
      Metrics.map(({ Name }) => ({
        namespace: Namespace,
        name: Name,
        dimensions: Object.fromEntries(names.map((name) => [name, entry[name]])),
        timestamp: entry._aws.Timestamp,
        value: entry[Name],
      })),
    ),
  );
}

/** The construct ids of the alarms that are in the ALARM state at `now`, sorted. */
export function getFiringAlarms(reader: TemplateReader, datapoints: Datapoint[], now: number): string[] {
  const serializeDimensions = (entries: string[][]): string => JSON.stringify(entries.toSorted());
  const isFiring = ({ Properties: alarm }): boolean => {
    if (!(alarm.TreatMissingData in IS_MISSING_DATA_BREACHING))
      throw new Error(`TreatMissingData ${alarm.TreatMissingData} is not supported.`);
    // A metric is identified by its whole set of dimensions.
    const dimensions = serializeDimensions(
      (alarm.Dimensions ?? []).map(({ Name, Value }) => [Name, reader.resolveValue(Value)]),
    );
    const series = datapoints.filter(
      (point) =>
        point.namespace === alarm.Namespace &&
        point.name === alarm.MetricName &&
        serializeDimensions(Object.entries(point.dimensions)) === dimensions,
    );
    const breaches = Array.from({ length: alarm.EvaluationPeriods }, (_, periodIndex) => {
      const values = series
        .filter(({ timestamp }) => Math.floor((now - timestamp) / (alarm.Period * 1000)) === periodIndex)
        .map(({ value }) => value);
      if (values.length === 0) return IS_MISSING_DATA_BREACHING[alarm.TreatMissingData];
      return COMPARISONS[alarm.ComparisonOperator](STATISTICS[alarm.Statistic](values), alarm.Threshold);
    });
    return breaches.filter(Boolean).length >= (alarm.DatapointsToAlarm ?? alarm.EvaluationPeriods);
  };
  return reader
    .listResources('AWS::CloudWatch::Alarm')
    .filter(isFiring)
    .map(({ id }) => id.replace(/^BrokerMonitoring|[0-9A-F]{8}$/g, ''))
    .sort();
}
