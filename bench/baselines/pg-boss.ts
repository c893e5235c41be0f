import { execFileSync } from 'node:child_process';
import { chownSync, readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { PgBoss } from 'pg-boss';
import { createIndexRange } from '../../test-support/ranges.ts';
import { measureThroughput, type Throughput, withTempDirectory } from '../machine/timing.ts';
import type { Order } from '../workloads/orders.ts';
import { type BenchmarkCase, getNextHop, type ServiceName, type SystemUnderTest } from '../workloads/workloads.ts';
import { findFreePort, HOST, retryUntilReady, withServerProcess } from './server.ts';

const POSTGRES_DIRECTORY = '/usr/lib/postgresql';
const POLL_INTERVAL_MS = 10;

const CREATE_TABLE_SQL =
  'create table counters (service text, grp int, count int, cents bigint, primary key (service, grp))';
/** Updates the rows in group order, so that two readers cannot deadlock. */
const ADD_TO_COUNTERS_SQL = `
  insert into counters select $1, grp, count(*), sum(cents) from unnest($2::int[], $3::bigint[]) as job(grp, cents)
  group by grp order by grp
  on conflict (service, grp) do update set count = counters.count + excluded.count, cents = counters.cents + excluded.cents`;
const READ_COUNTER_SQL = 'select count, cents::float8, 0 as digest from counters where service = $1 and grp = $2';

type JobData = { group: number; order: Order };

export function measureSpeed(benchmarkCase: BenchmarkCase, seconds: number): Promise<Throughput> {
  return withPostgres(async (config) => {
    const pool = new pg.Pool({ ...config, max: 2 * benchmarkCase.readerCount + 1 });
    await retryUntilReady(() => pool.query(CREATE_TABLE_SQL));
    const boss = await new PgBoss({ ...config, max: 16, schedule: false }).start();
    const services: ServiceName[] = benchmarkCase.workload === 'ping-pong' ? ['Shop', 'Till'] : ['Shop'];
    for (const service of services) await boss.createQueue(service);

    /** The fetch is inside the transaction, so a batch costs one flush to disk. pg-boss's `work` needs two. */
    async function processBatch(client: pg.PoolClient, service: ServiceName): Promise<number> {
      const db = { executeSql: (text: string, values?: unknown[]) => client.query(text, values) };
      await client.query('begin');
      const jobs = await boss.fetch<JobData>(service, { batchSize: benchmarkCase.batchSize, db });
      if (jobs.length > 0) {
        const replies = jobs.flatMap(({ data: { group, order } }) =>
          order.hops ? { data: { group, order: getNextHop(order) } } : [],
        );
        if (replies.length > 0) await boss.insert(service === 'Shop' ? 'Till' : 'Shop', replies, { db });
        await boss.complete(
          service,
          jobs.map(({ id }) => id),
          null,
          { db },
        );
        const values = [service, jobs.map(({ data }) => data.group), jobs.map(({ data }) => data.order.cents)];
        await client.query({ name: 'add', text: ADD_TO_COUNTERS_SQL, values });
      }
      await client.query('commit');
      return jobs.length;
    }
    let isReading = true;
    async function runReader(service: ServiceName): Promise<void> {
      const client = await pool.connect();
      while (isReading) if ((await processBatch(client, service)) === 0) await sleep(POLL_INTERVAL_MS);
      client.release();
    }
    const readers = Promise.all(
      services.flatMap((service) => createIndexRange(benchmarkCase.readerCount).map(() => runReader(service))),
    );

    const system: SystemUnderTest = {
      isOrdered: false,
      sleep,
      send: (group, orders) =>
        boss.insert(
          'Shop',
          orders.map((order) => ({ data: { group, order } })),
        ),
      getCounter: async (service, group) => (await pool.query(READ_COUNTER_SQL, [service, group])).rows[0] ?? null,
    };
    // A production table would have statistics, and none of the warm-up's dead rows.
    const result = await measureThroughput(system, benchmarkCase, seconds, () => pool.query('vacuum analyze'));
    isReading = false;
    await readers;
    await Promise.all([boss.stop(), pool.end()]);
    return result;
  });
}

/**
 * Runs `use` against a new cluster with default settings. PostgreSQL cannot run as root, so root runs it as `postgres`.
 */
function withPostgres<T>(use: (config: { host: string; port: number; user: string }) => Promise<T>): Promise<T> {
  const binDirectory = `${POSTGRES_DIRECTORY}/${Math.max(...readdirSync(POSTGRES_DIRECTORY).map(Number))}/bin`;
  const getPostgresId = (flag: string): number => Number(execFileSync('id', [flag, 'postgres']));
  const owner = process.getuid?.() === 0 ? { uid: getPostgresId('-u'), gid: getPostgresId('-g') } : undefined;
  return withTempDirectory(async (directory) => {
    const options = { ...owner, cwd: directory };
    if (owner) chownSync(directory, owner.uid, owner.gid);
    execFileSync(`${binDirectory}/initdb`, ['-D', 'data', '-U', 'postgres', '-A', 'trust', '--no-sync'], options);
    const port = await findFreePort();
    const command = [`${binDirectory}/postgres`, '-D', 'data', '-h', HOST, '-p', String(port), '-k', ''];
    return withServerProcess(command, { ...options, killSignal: 'SIGQUIT' }, () =>
      use({ host: HOST, port, user: 'postgres' }),
    );
  });
}
