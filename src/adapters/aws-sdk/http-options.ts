import http from 'node:http';
import https from 'node:https';
import type { Duplex } from 'node:stream';
import { isIdleTooLong } from '../../util/idle-sockets.ts';
import { createTimeouts, type Timeouts } from './timeouts.ts';

export interface HttpOptions extends Partial<Timeouts> {
  httpAgent: http.Agent;
  httpsAgent: https.Agent;
}

/** The AWS SDK's own defaults. */
const AGENT_OPTIONS = { keepAlive: true, maxSockets: 50 };

/** The `requestHandler` options of an AWS client. Without `timeoutMs`, a call waits until its signal aborts. */
export function createHttpOptions(timeoutMs?: number): HttpOptions {
  return {
    ...(timeoutMs !== undefined && createTimeouts(timeoutMs)),
    httpAgent: addIdleExpiry(new http.Agent(AGENT_OPTIONS)),
    httpsAgent: addIdleExpiry(new https.Agent(AGENT_OPTIONS)),
  };
}

/** Makes `agent` destroy its expired idle sockets before it assigns one to a request. */
function addIdleExpiry<Agent extends http.Agent>(agent: Agent): Agent {
  const idleSince = new WeakMap<Duplex, number>();
  agent.on('free', (socket: Duplex) => idleSince.set(socket, Date.now()));
  const addRequest = Reflect.get(agent, 'addRequest') as (...args: unknown[]) => void;
  return Object.assign(agent, {
    addRequest(...args: unknown[]): void {
      for (const socket of Object.values(agent.freeSockets).flatMap((sockets) => sockets ?? [])) {
        if (isIdleTooLong(idleSince.get(socket) ?? 0)) socket.destroy();
      }
      addRequest.apply(agent, args);
    },
  });
}
