import { sumNumbers } from '../../test-support/meter/usage.ts';
import type { Row, Tables } from '../sections/section.ts';
import { getIdleCost } from './bill.ts';
import { filterRows, getFigure } from './results.ts';
import { formatFigure } from './tables.ts';

type Target = [label: string, measured: number, relation: keyof typeof relations, bound: number];

const relations = {
  'at most': (measured: number, bound: number): boolean => measured <= bound,
  under: (measured: number, bound: number): boolean => measured < bound,
  'at least': (measured: number, bound: number): boolean => measured >= bound,
};

const STORAGE_HEADING = '$ DynamoDB, S3';
const SPEED_HEADING = 'Messages/s';
const AWS_INTERFACES = ['http', 'library', 'direct', 'push'];

function getCostTargets(tables: Tables): Target[] {
  const getHopFigure = (Interface: string, heading: string): number =>
    getFigure(tables, 'cost-ping-pong', { Batch: 1, Interface }, heading);
  const getCounterFigure = (Batch: number, Interface: string, heading: string): number =>
    getFigure(tables, 'cost-counter', { Batch, Interface }, heading);
  const getBatchTargets = (batchSize: number, maxDollars: number): Target[] => {
    const getMaxCost = (getCost: (interfaceName: string) => number): number => Math.max(...AWS_INTERFACES.map(getCost));
    const getStorageAndSqsCost = (interfaceName: string): number =>
      getCounterFigure(batchSize, interfaceName, STORAGE_HEADING) +
      getCounterFigure(batchSize, interfaceName, '$ overhead') +
      getCounterFigure(batchSize, interfaceName, '$ SQS');
    const name = `Counter in batches of ${batchSize}, most expensive interface`;
    return [
      [
        `${name}: $ per million, DynamoDB and S3`,
        getMaxCost((interfaceName) => getCounterFigure(batchSize, interfaceName, STORAGE_HEADING)),
        'at most',
        maxDollars,
      ],
      [
        `${name}: cost relative to the outbox, with overhead and SQS`,
        getMaxCost(getStorageAndSqsCost) / getStorageAndSqsCost('outbox'),
        'at most',
        0.5,
      ],
    ];
  };
  const getHandoffFigure = (heading: string): number => getFigure(tables, 'cost-handoff', {}, heading);
  return [
    ['Single-message hop, push, with a reader slot free: write units', getHandoffFigure('Write units'), 'at most', 8],
    [
      'Single-message hop, push, with a reader slot free: $ per million, DynamoDB',
      getHandoffFigure(STORAGE_HEADING),
      'under',
      6,
    ],
    ...['push', 'direct'].flatMap((interfaceName): Target[] => [
      [`Single-message hop, ${interfaceName}: write units`, getHopFigure(interfaceName, 'Write units'), 'at most', 8],
      [
        `Single-message hop, ${interfaceName}: $ per million, DynamoDB`,
        getHopFigure(interfaceName, STORAGE_HEADING),
        'under',
        6,
      ],
    ]),
    [
      'Single-message hop over HTTP: write units',
      Math.max(getHopFigure('http', 'Write units'), getHopFigure('library', 'Write units')),
      'at most',
      12,
    ],
    ...getBatchTargets(10, 1.5),
    ...getBatchTargets(100, 0.5),
    [
      'Idle with 10 activated queues: $ per month for DynamoDB, SQS and Lambda',
      sumNumbers(['$ DynamoDB', '$ SQS', '$ Lambda'].map((heading) => getIdleCost(tables, heading))),
      'under',
      1,
    ],
    ['Idle with 10 activated queues: $ per month in total, with CloudWatch and KMS', getIdleCost(tables), 'under', 2],
    [
      'An idle worker over HTTP: $ per month',
      getFigure(tables, 'idle', { 'Monthly cost of': 'An idle worker, over HTTP' }, '$ total'),
      'under',
      5,
    ],
  ];
}

function getModelledTargets(tables: Tables): Target[] {
  const getMedianMs = (filter: Row): number => getFigure(tables, 'latency', filter, 'Median, ms');
  const getLatencyRatio = (interfaceName: string): number =>
    getMedianMs({ Sender: interfaceName, 'Queue state': 'idle' }) / getMedianMs({ Sender: 'outbox' });
  const getMaxFigure = (table: string, filter: Row, heading: string, isEligible: (row: Row) => boolean): number =>
    tables[table]
      ? Math.max(
          0,
          ...filterRows(tables, table, filter)
            .filter(isEligible)
            .map((row) => Number(row[heading])),
        )
      : Number.NaN;
  const isWithinPartitionLimits = (row: Row): boolean =>
    Number(row['Hottest key, write units/s']) <= 1000 && Number(row['Hottest key, read units/s']) <= 3000;
  const isEfficient = (row: Row): boolean => Number(row['Write units wasted, %']) < 10 && isWithinPartitionLimits(row);
  const scalesLinearly = (row: Row): boolean =>
    Number(row['Messages/s per reader']) >= 0.8 * getFigure(tables, 'many-groups', {}, 'Messages/s per reader');
  return [
    ...['library', 'direct'].flatMap((interfaceName): Target[] => [
      [
        `Send to handler start, ${interfaceName}, idle queue: latency relative to the outbox`,
        getLatencyRatio(interfaceName),
        'at most',
        0.5,
      ],
      [
        `Fan-in, ${interfaceName}: replies/s with under 10% wasted and no key past DynamoDB's limits`,
        getMaxFigure('fan-in', { Interface: interfaceName }, 'Replies/s', isEfficient),
        'at least',
        300,
      ],
    ]),
    [
      "Many groups: messages/s with each reader at 80% or more of its rate in the first row and no key past DynamoDB's limits",
      getMaxFigure('many-groups', {}, SPEED_HEADING, (row) => isWithinPartitionLimits(row) && scalesLinearly(row)),
      'at least',
      36_000,
    ],
    [
      'Throttling: ms from its end to the next delivery, at worst',
      getMaxFigure('throttling', {}, 'Resumes after, ms', (row) => typeof row['Resumes after, ms'] === 'number'),
      'at most',
      5000,
    ],
  ];
}

function getMachineTargets(tables: Tables): Target[] {
  const getSpeed = (Batch: number, Interface: string): number =>
    getFigure(tables, 'speed-counter', { Batch, Interface }, SPEED_HEADING);
  const getMaxSpeed = (batchSize: number): number =>
    Math.max(...[...AWS_INTERFACES, 'embedded'].map((interfaceName) => getSpeed(batchSize, interfaceName)));
  const getBacklogFigure = (Queued: number, heading: string): number =>
    getFigure(tables, 'backlog', { Queued }, heading);
  const getInterferenceSpeed = (Interference: string): number =>
    getFigure(tables, 'interference', { Interference }, SPEED_HEADING);
  return [
    ...[1, 10, 100].flatMap((batchSize): Target[] => {
      const [name, pgBossSpeed] = [
        `Counter in batches of ${batchSize}, fastest interface`,
        getSpeed(batchSize, 'pg-boss'),
      ];
      return [
        [
          `${name}: speed relative to pg-boss`,
          getMaxSpeed(batchSize) / pgBossSpeed,
          'at least',
          batchSize === 1 ? 1 : 2,
        ],
        [
          `${name}: speed relative to the faster baseline`,
          getMaxSpeed(batchSize) / Math.max(pgBossSpeed, getSpeed(batchSize, 'restate')),
          'at least',
          2,
        ],
      ];
    }),
    [
      'Backlog of 1,000,000: drain rate relative to a backlog of 10,000',
      getBacklogFigure(1e6, 'Drained/s') / getBacklogFigure(1e4, 'Drained/s'),
      'at least',
      0.9,
    ],
    [
      'Backlog of 1,000,000: peak MB of host and database',
      getBacklogFigure(1e6, 'Peak MB, host') + getBacklogFigure(1e6, 'Peak MB, database'),
      'under',
      300,
    ],
    ...['blocked conversations', 'locked groups'].map(
      (interference): Target => [
        `With 10,000 ${interference}: speed relative to none`,
        getInterferenceSpeed(interference) / getInterferenceSpeed('none'),
        'at least',
        0.9,
      ],
    ),
    ...[1, 64].map(
      (Conversations): Target => [
        `Routed in batches of 100, conversation count ${Conversations}: speed relative to local`,
        getFigure(tables, 'routed', { Conversations }, 'Routed / local'),
        'at least',
        0.4,
      ],
    ),
    [
      'Fire and forget: records left open',
      getFigure(tables, 'fire-and-forget', {}, 'Open records after reading'),
      'at most',
      0,
    ],
    ...['send', 'receive'].map(
      (Bundle): Target => [
        `Loading \`${Bundle}\`: time relative to the DynamoDB client`,
        getFigure(tables, 'cold-start', { Bundle }, 'Relative to the client'),
        'at most',
        1.2,
      ],
    ),
  ];
}

/** Each figure is compared with its target as printed, to three significant digits. */
export function getTargetRows(tables: Tables): Row[] {
  return [...getCostTargets(tables), ...getModelledTargets(tables), ...getMachineTargets(tables)].map(
    ([label, exact, relation, bound]) => {
      const row = { Figure: label, Target: `${relation} ${formatFigure(bound)}` };
      if (Number.isNaN(exact)) return { ...row, Measured: undefined, Result: 'not measured' };
      const measured = Number(exact.toPrecision(3));
      return { ...row, Measured: measured, Result: relations[relation](measured, bound) ? 'met' : '**missed**' };
    },
  );
}
