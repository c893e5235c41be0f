// A field table that swapped two fields of one type would still compile and round-trip, so the mapping is pinned here.
import { expect, test } from 'vitest';
import { decodeBlob, decodeRecord, encodeBlob, encodeRecord } from '../../src/core/records/codec.ts';
import { findRecordKind } from '../../src/core/records/keys.ts';
import { listStoredRecords, readBlobs } from './read-fixture.ts';

const records = listStoredRecords();

/** Lists the fields that decoding renamed, as `storedPath -> name`. Asserts that it changed no value. */
function listRenamedFields(stored: any, decoded: any, path: string): string[] {
  if (typeof stored !== 'object' || stored === null) {
    expect(decoded, path).toBe(stored);
    return [];
  }
  // Decoding keeps the order of fields.
  const decodedNames = Object.keys(decoded);
  return Object.keys(stored).flatMap((storedName, index) => {
    const name = decodedNames[index];
    const fieldPath = Array.isArray(stored) ? path : `${path}.${storedName}`;
    const nested = listRenamedFields(stored[storedName], decoded[name], fieldPath);
    return name === storedName ? nested : [`${fieldPath} -> ${name}`, ...nested];
  });
}

test('the kind of every released record is derived from its key', () => {
  expect(records.map(({ key }) => findRecordKind(key))).toEqual(records.map(({ currentKind }) => currentKind));
});

test('every released record is encoded to its original text after it is decoded', () => {
  const encoded = records.map((record) => encodeRecord(record.key, decodeRecord(record)));
  expect(encoded).toEqual(records.map(({ data }) => data));
});

test('every released blob that a record owns is encoded to its original text after it is decoded', () => {
  const blobs = readBlobs();
  const owned = records.flatMap(({ key, data }) => {
    const text = blobs.get(JSON.parse(data).blob);
    return text === undefined ? [] : [{ key, text }];
  });
  expect(owned).toHaveLength(3);
  expect(owned.map(({ key, text }) => encodeBlob(key, decodeBlob(key, text)))).toEqual(owned.map(({ text }) => text));
});

test('every stored field is read with its value, under its stored name or the one that is listed here', () => {
  const renamed = records.flatMap((record) =>
    listRenamedFields(JSON.parse(record.data), decodeRecord(record), record.kind),
  );
  expect([...new Set(renamed)].sort()).toMatchInlineSnapshot(`
    [
      "aside.at -> createdAt",
      "aside.cleared.how -> action",
      "endpoint.awaiting -> sentRequests",
      "endpoint.begunAt -> createdAt",
      "endpoint.choresAt -> maintenanceDueAt",
      "endpoint.closing -> closeAppended",
      "endpoint.ended.swept -> processedThrough",
      "endpoint.ended.untold -> pendingEndMessage",
      "endpoint.far -> opposite",
      "endpoint.fence -> fencingToken",
      "endpoint.forgetAt -> purgeAt",
      "endpoint.leaving -> groupsToLeave",
      "endpoint.owed -> receivedRequests",
      "endpoint.owedThrough -> receivedRequestsThrough",
      "endpoint.posted -> lastAppendedPosition",
      "endpoint.read -> lastReadSequence",
      "endpoint.remote.lost -> aborted",
      "endpoint.remote.lost.doubtThrough -> inDoubtThrough",
      "endpoint.remote.opening -> beginParameters",
      "endpoint.remote.read -> lastReadSequence",
      "endpoint.remote.received -> lastReceivedPosition",
      "endpoint.remote.returned -> undeliveredRanges",
      "endpoint.remote.untouched -> rejectedAtBegin",
      "endpoint.remote.vagueThrough -> statusUnknownThrough",
      "endpoint.reported -> lastReportedSequence",
      "endpoint.sent -> lastSentSequence",
      "endpoint.singlyThrough -> deliverSinglyThrough",
      "endpoint.skipping -> skipPosition",
      "endpoint.strays -> formerLocations",
      "endpoint.strays.lane -> band",
      "endpoint.timers.at -> dueAt",
      "head.inline.lane -> band",
      "head.inline.page -> segment",
      "head.inline.page.bornAt -> createdAt",
      "head.lock.at -> acquiredAt",
      "head.lock.parked -> deindexed",
      "head.lock.rest -> remainingPriority",
      "head.lock.runs -> ranges",
      "head.lock.runs.fence -> fencingToken",
      "head.lock.runs.pages -> segmentCount",
      "head.lock.runs.sequence -> lastSequence",
      "head.lock.unseen -> readerNotStarted",
      "head.members -> memberCount",
      "head.ready.since -> orderKey",
      "head.stateStamp -> stateVersion",
      "head.turns -> lastServedByBand",
      "link.contactAt -> lastContactAt",
      "link.owesGreeting -> handshakePending",
      "monitor.stall -> backoff",
      "monitor.window.of -> scheduleJson",
      "orphans.doomed -> deleting",
      "page.bornAt -> createdAt",
      "page.content.gone -> tombstone",
      "page.ticked -> recoveryScanned",
      "receipt.answer -> response",
      "receipt.forgetAt -> purgeAt",
      "retained.bornAt -> createdAt",
      "state.stamp -> version",
    ]
  `);
});
