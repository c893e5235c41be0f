import { setTimeout as sleep } from 'node:timers/promises';
import { createFakeClock } from '../src/hosts/embedded/clock.ts';
import { type Host, type HostOptions, startHost } from '../src/hosts/embedded/host.ts';
import { advanceClock } from '../src/hosts/embedded/test-kit.ts';
import type { BrokerEvent } from '../src/ports/events.ts';
import { type Duration, toMs } from '../src/protocol/duration.ts';

/** Embedded hosts that call each other over HTTP, on a shared fake clock. */
export class HostNetwork {
  readonly clock = createFakeClock(Date.parse('2040-01-01T00:00:00Z'));
  readonly hosts = new Map<string, Host>();
  readonly events: (BrokerEvent & { host: string })[] = [];
  /** Counts peer calls, each of which may give another host new work. */
  #peerCallCount = 0;

  async start(name: string, options: HostOptions = {}): Promise<Host> {
    let isRunning = true;
    const host = await startHost({
      ...options,
      name,
      clock: {
        now: this.clock.now,
        scheduleAt: (time, callback) => this.clock.scheduleAt(time, () => isRunning && callback()),
        stop: () => {
          isRunning = false;
        },
      },
      report: (event) => this.events.push({ ...event, host: name }),
      wrapPorts: (ports) => {
        const createPeerClient: typeof ports.createPeerClient = (address) => {
          this.#peerCallCount++;
          return (ports.createPeerClient as NonNullable<typeof ports.createPeerClient>)(address);
        };
        const countingPorts = { ...ports, lingerMs: 0, createPeerClient };
        return options.wrapPorts?.(countingPorts) ?? countingPorts;
      },
    });
    this.hosts.set(name, host);
    return host;
  }

  async stop(name: string): Promise<void> {
    const host = this.hosts.get(name);
    this.hosts.delete(name);
    await host?.close();
  }

  /** Waits until no host has work, and every peer that polls and is running has fetched its backlog. */
  waitUntilIdle = async (): Promise<void> => {
    for (let previousCount = -1; previousCount !== this.#peerCallCount;) {
      previousCount = this.#peerCallCount;
      await Promise.all(Array.from(this.hosts.values(), (host) => host.settle()));
      if (await this.#hasUnpolledBacklog()) {
        await sleep(5);
        previousCount = -1;
      }
    }
  };

  async #hasUnpolledBacklog(): Promise<boolean> {
    for (const { admin } of this.hosts.values()) {
      for (const { name, url, backlog } of (await admin.peers()).peers) {
        if (!url && backlog.conversations > 0 && this.hosts.has(name)) return true;
      }
    }
    return false;
  }

  advanceTime = (duration: Duration): Promise<void> => {
    const listHosts = () => [...this.hosts.values()];
    const getNextDueTime = async () => {
      const times = await Promise.all(listHosts().map(({ broker }) => broker.getNextDueTime()));
      return times.filter((time) => time !== undefined).sort((a, b) => a - b)[0];
    };
    const sweep = () => {
      for (const host of listHosts()) host.sweep();
    };
    return advanceClock(
      this.clock,
      { settle: this.waitUntilIdle, getNextDueTime, sweep },
      this.clock.now() + toMs(duration),
    );
  };

  close = async (): Promise<void> => {
    await Promise.all(Array.from(this.hosts.keys(), (name) => this.stop(name)));
  };
}
