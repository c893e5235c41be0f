import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { createServer } from 'node:http2';
import { createRequire } from 'node:module';
import type { AddressInfo } from 'node:net';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import * as restate from '@restatedev/restate-sdk';
import { request } from 'undici';
import { createIndexRange } from '../../test-support/ranges.ts';
import { measureThroughput, type Throughput, withTempDirectory } from '../machine/timing.ts';
import { addToCounter, type Counter, EMPTY_COUNTER, type Order } from '../workloads/orders.ts';
import { type BenchmarkCase, getNextHop, type ServiceName, type SystemUnderTest } from '../workloads/workloads.ts';
import { findFreePort, HOST, retryUntilReady, withServerProcess } from './server.ts';

/** A virtual object for each group. A batch is one call that carries an array. */
function defineCounterObject(service: ServiceName, otherService: ServiceName) {
  return restate.object({
    name: service,
    // Otherwise each finished call and its journal are kept for a day.
    options: { journalRetention: 0 },
    handlers: {
      async add(ctx: restate.ObjectContext, orders: Order[]): Promise<void> {
        ctx.set('counter', orders.reduce(addToCounter, (await ctx.get<Counter>('counter')) ?? EMPTY_COUNTER));
        const parameter = orders.flatMap((order) => getNextHop(order) ?? []);
        if (parameter.length === 0) return;
        ctx.genericSend({
          service: otherService,
          method: 'add',
          key: ctx.key,
          parameter,
          inputSerde: restate.serde.json,
        });
      },
      counter: restate.handlers.object.shared((ctx: restate.ObjectSharedContext) => ctx.get<Counter>('counter')),
    },
  });
}

async function postJson(url: string, value?: unknown): Promise<unknown> {
  const headers = value === undefined ? {} : { 'content-type': 'application/json' };
  const { statusCode, body } = await request(url, { method: 'POST', headers, body: JSON.stringify(value) });
  if (statusCode >= 300) throw new Error(`${url} responded with ${statusCode}: ${await body.text()}`);
  return body.json();
}

export function measureSpeed(benchmarkCase: BenchmarkCase, seconds: number): Promise<Throughput> {
  return withRestate(async (ingress, admin) => {
    const services = [defineCounterObject('Shop', 'Till'), defineCounterObject('Till', 'Shop')];
    const endpoint = createServer(restate.createEndpointHandler({ services, logger: () => {} })).listen(0, HOST);
    await once(endpoint, 'listening');
    const uri = `http://${HOST}:${(endpoint.address() as AddressInfo).port}`;
    await retryUntilReady(() => postJson(`${admin}/deployments`, { uri }));
    const system: SystemUnderTest = {
      isOrdered: true,
      sleep,
      send: (group, orders) => postJson(`${ingress}/Shop/${group}/add/send`, orders),
      getCounter: async (service, group) =>
        (await postJson(`${ingress}/${service}/${group}/counter`)) as Counter | null,
    };
    // Restate's partitions start some time after its first response.
    await Promise.all(
      createIndexRange(benchmarkCase.groupCount).map((group) =>
        retryUntilReady(() => system.getCounter('Shop', group)),
      ),
    );
    return measureThroughput(system, benchmarkCase, seconds);
  });
}

/** One node with Restate's default settings, on loopback and with telemetry off. */
function withRestate<T>(use: (ingress: string, admin: string) => Promise<T>): Promise<T> {
  const binaries = `@restatedev/restate-server-${process.platform}-${process.arch}/package.json`;
  const program = join(dirname(createRequire(import.meta.url).resolve(binaries)), 'bin', 'restate-server');
  return withTempDirectory(async (cwd) => {
    const [node, ingress, admin] = (await Promise.all(createIndexRange(3).map(findFreePort))).map(
      (port) => `${HOST}:${port}`,
    );
    const settings = `
      disable-telemetry = true
      log-filter = "error"
      listen-mode = "tcp"
      bind-ip = "${HOST}"
      advertised-host = "${HOST}"
      bind-address = "${node}"
      ingress.bind-address = "${ingress}"
      admin.bind-address = "${admin}"`;
    await writeFile(join(cwd, 'restate.toml'), settings);
    const command = [program, '--no-logo', '--config-file', 'restate.toml'];
    return withServerProcess(command, { cwd, killSignal: 'SIGKILL' }, () =>
      use(`http://${ingress}`, `http://${admin}`),
    );
  });
}
