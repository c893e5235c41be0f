import { expect, onTestFinished, test } from 'vitest';
import { createFakeClock } from '../../src/hosts/embedded/clock.ts';
import { startHost } from '../../src/hosts/embedded/host.ts';
import type { HttpExchange, RecordedPeerStep } from './fixture-types.ts';
import { EXACT_BODY } from './payloads.ts';
import { type BrokerName, createPeerHostOptions, PEER_START_TIME, peerSteps } from './peer-steps.ts';
import { readFixtureJson } from './read-fixture.ts';
import { sendRequest } from './send-request.ts';
import { startStubServer } from './stub-server.ts';

const recording = readFixtureJson<RecordedPeerStep[]>('peer-protocol.json');
const findStep = (name: string, broker: BrokerName) =>
  peerSteps.find((step) => step.name === name && step.broker === broker);

/** Fields whose values may change between releases: English text, and the size that a polling peer requests. */
const VARIABLE_FIELDS = { description: String, detail: String, title: String, bytes: Number };

function parseExpected(text: string): object {
  return JSON.parse(text, (key, value) =>
    Object.hasOwn(VARIABLE_FIELDS, key) ? expect.any(VARIABLE_FIELDS[key as keyof typeof VARIABLE_FIELDS]) : value,
  );
}

/** Maps the recording's conversation ids to those that the broker under test generates. */
class WireIdMap {
  readonly #ids = new Map<string, string>();

  translate(recordedText: string): string {
    return recordedText.replace(/(?<="id":")[\w-]{16}/g, (id) => this.#ids.get(id) ?? id);
  }

  /** Asserts that `actualText` has every field of `recordedText`. Ids that appear for the first time are mapped. */
  expectMatch(actualText: string, recordedText: string, stepName: string): void {
    const actual = JSON.parse(actualText);
    for (const [index, { id }] of (JSON.parse(recordedText).parcels ?? []).entries()) {
      if (!this.#ids.has(id) && actual.parcels?.[index]) this.#ids.set(id, actual.parcels[index].id);
    }
    expect(actual, stepName).toMatchObject(parseExpected(this.translate(recordedText)));
    expect(actualText.includes(EXACT_BODY), stepName).toBe(recordedText.includes(EXACT_BODY));
  }
}

async function startBroker(name: BrokerName, westUrl?: string) {
  const host = await startHost(createPeerHostOptions(name, createFakeClock(PEER_START_TIME), westUrl));
  onTestFinished(host.close);
  return host;
}

function expectResult(result: unknown, { name, result: recordedResult }: RecordedPeerStep): void {
  if (recordedResult === undefined) return;
  expect(result, name).toMatchObject(parseExpected(JSON.stringify(recordedResult)));
}

test('the recording has every step, every call, every system and control message type and each kind of rejection', () => {
  expect(recording.slice(1, -1).map(({ name }) => name)).toEqual(peerSteps.map(({ name }) => name));
  const exchanges = recording.flatMap((step) => step.exchanges);
  const text = exchanges.map(({ request, response }) => request.body + response.body).join('');
  const findAll = (pattern: RegExp) => [...new Set(text.match(pattern))].sort();
  expect(new Set(exchanges.map(({ request }) => request.path.split('/').at(-1)))).toEqual(
    new Set(['messages', 'collect', 'status']),
  );
  expect(findAll(/(?<="type":"parley\.)\w+/g)).toEqual(['Close', 'End', 'Error', 'Read', 'Rejected', 'Undelivered']);
  expect(findAll(/(?<="lost":\{"code":")\w+/g)).toEqual([
    'conversation_erased',
    'conversation_lost',
    'unknown_service',
  ]);
  expect(findAll(/(?<=urn:parley:problem:)\w+/g)).toEqual([
    'invalid_request',
    'stale_epoch',
    'unknown_conversation',
    'unknown_peer',
  ]);
});

test('released requests are served with responses in the released shape', async () => {
  const west = await startBroker('west');
  const wireIds = new WireIdMap();
  for (const recorded of recording) {
    const step = findStep(recorded.name, 'west');
    if (step) expectResult(await step.run(west), recorded);
    for (const { request, response } of recorded.exchanges) {
      const actual = await sendRequest(west.url, { ...request, body: wireIds.translate(request.body) });
      expect(actual, recorded.name).toMatchObject({ status: response.status, contentType: response.contentType });
      wireIds.expectMatch(actual.body, response.body, recorded.name);
    }
    await west.settle();
  }
});

test('requests are in the released shape, and released responses are understood', async () => {
  const wireIds = new WireIdMap();
  const mismatches: unknown[] = [];
  let current = recording[0] as RecordedPeerStep;
  let pending: HttpExchange[] = [...current.exchanges];
  const west = await startStubServer(async (actual) => {
    try {
      // Posts and collects run concurrently, so only the order of calls to one path is fixed.
      const index = pending.findIndex(({ request }) => request.path === actual.path);
      if (index < 0) throw new Error(`The step "${current.name}" made an unrecorded call: ${JSON.stringify(actual)}`);
      const [{ request, response }] = pending.splice(index, 1) as [HttpExchange];
      expect(actual, current.name).toMatchObject({ method: request.method, headers: request.headers });
      wireIds.expectMatch(actual.body, request.body, current.name);
      return { ...response, body: wireIds.translate(response.body) };
    } catch (error) {
      mismatches.push(error);
      throw error;
    }
  });
  onTestFinished(west.close);
  const east = await startBroker('east', west.url);
  await east.settle();

  for (const recorded of recording) {
    const step = findStep(recorded.name, 'east');
    if (!step) continue;
    current = recorded;
    pending = [...recorded.exchanges];
    const result = await step.run(east);
    await east.settle();
    if (mismatches.length > 0) throw mismatches[0];
    expect(pending, recorded.name).toEqual([]);
    expectResult(result, recorded);
  }
});
