import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { HttpExchange, RecordedPeerStep } from '../fixture-types.ts';
import { createPeerHostOptions, PEER_START_TIME, peerSteps } from '../peer-steps.ts';
import { sendRequest } from '../send-request.ts';
import { startStubServer } from '../stub-server.ts';
import type { Release, ReleasedHost } from './release.ts';

const peerHeader = { to: 'west', epoch: PEER_START_TIME, sentAt: PEER_START_TIME };
const unknownDirection = { id: 'unknown-wire-id-', role: 'initiator', from: 'Shop', to: 'Stock' };
const entries = [{ type: 'Note', sequence: 5, body: 5, sentAt: PEER_START_TIME }];

/** Requests that a broker sends only on first contact, after a restore or when misconfigured, as `[path, body]`. */
const REJECTED_REQUESTS: [string, object][] = [
  ['/peers/east/messages', { ...peerHeader, parcels: [{ ...unknownDirection, first: 5, entries }] }],
  [
    '/peers/east/messages',
    { ...peerHeader, knows: peerHeader.epoch, parcels: [{ ...unknownDirection, first: 5, entries }] },
  ],
  ['/peers/east/messages', { ...peerHeader, epoch: 1, parcels: [] }],
  ['/peers/east/messages', { ...peerHeader, sentAt: 0, parcels: [] }],
  ['/peers/east/status', { ...unknownDirection, sequence: 1 }],
  ['/peers/stranger/collect', { ...peerHeader, acks: [], wait: 0 }],
];

/** `peerSteps` also run on the current source, so they use its names for the host's members. */
function toCurrentHost(host: ReleasedHost): ReleasedHost {
  return { ...host, broker: { runSweep: () => host.broker.sweep() } };
}

/** Runs `peerSteps` on two hosts of `release`, with a recording proxy between them. */
export async function capturePeerProtocol(release: Release, outputDirectory: string): Promise<void> {
  await using resources = new AsyncDisposableStack();
  const exchanges: HttpExchange[] = [];
  const west: ReleasedHost = await release.startHost(
    createPeerHostOptions('west', release.drivenClock(PEER_START_TIME)),
  );
  resources.defer(west.close);
  const proxy = await startStubServer(async (request) => {
    const response = await sendRequest(west.url, request);
    exchanges.push({ request, response });
    return response;
  });
  resources.defer(proxy.close);
  const eastOptions = createPeerHostOptions('east', release.drivenClock(PEER_START_TIME), proxy.url);
  const east: ReleasedHost = await release.startHost(eastOptions);
  resources.defer(east.close);

  const recording: RecordedPeerStep[] = [];
  async function recordStep(name: string, result?: unknown): Promise<void> {
    await east.settle();
    await west.settle();
    recording.push({ name, result, exchanges: exchanges.splice(0) });
  }
  await recordStep('east starts');
  for (const { name, broker, run } of peerSteps) {
    await recordStep(name, await run(toCurrentHost({ east, west }[broker])));
  }
  for (const [path, body] of REJECTED_REQUESTS) {
    const headers = { 'content-type': 'application/json' };
    await sendRequest(proxy.url, { method: 'POST', path, headers, body: JSON.stringify(body) });
  }
  await recordStep('refused requests');
  writeFileSync(join(outputDirectory, 'peer-protocol.json'), `${JSON.stringify(recording, null, 2)}\n`);
}
