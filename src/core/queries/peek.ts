import type { MessageView } from '../../protocol/admin-api.ts';
import { findEndpoint } from '../conversations/endpoint.ts';
import { getGroupRecord } from '../groups/group-record.ts';
import type { GroupName } from '../records/endpoint-types.ts';
import { formatSegmentSortKey, keyRanges, refs } from '../records/keys.ts';
import type { Segment } from '../records/message-types.ts';
import type { UnitOfWork } from '../transaction/unit-of-work.ts';
import { ResultPageBuilder, toEntryView } from './messages.ts';

const INITIAL_SEGMENT_LIMIT = 5;
const NEXT_SEGMENT_LIMIT = 100;
/** Bounds the reads of one call, since consumed segments that await deletion add nothing to the result. */
const MAX_SEGMENTS = 1200;

/** The sort key of a segment, and a position in that segment. */
export interface PeekCursor {
  sort: string;
  position: number;
}

export interface PeekResult {
  messages: MessageView[];
  /** Where to resume, if the end of the last group was not reached. */
  next?: PeekCursor & { group: string };
}

/** The pending messages of the groups in `names`, by conversation. `from` applies to the first group. */
export function peekGroups(
  unitOfWork: UnitOfWork,
  names: GroupName[],
  from: PeekCursor | undefined,
  limit: number,
): PeekResult {
  const getStartSortKey = (index: number): string => (index === 0 && from ? from.sort : '0');
  const initialRanges = names.map((name, index) =>
    keyRanges.groupSegments(name, getStartSortKey(index), INITIAL_SEGMENT_LIMIT),
  );
  unitOfWork.requireLoaded(names.map(refs.group), initialRanges);
  const inline = names.flatMap((name) => getGroupRecord(unitOfWork, name).inline?.segment ?? []);
  unitOfWork.requireLoaded(
    [...inline, ...initialRanges.flatMap((keyRange) => unitOfWork.getRange(keyRange).map(({ record }) => record))].map(
      refs.endpoint,
    ),
  );

  const builder = new ResultPageBuilder<MessageView>(limit);
  const { messages } = builder;
  let segmentCount = 0;
  for (const [index, name] of names.entries()) {
    for (const { segment, sort } of iterateGroupSegments(unitOfWork, name, getStartSortKey(index))) {
      const endpoint = findEndpoint(unitOfWork, segment);
      const resumePosition = index === 0 && sort === from?.sort ? from.position : 0;
      const stopAt = (position: number): PeekResult => ({ messages, next: { group: name.group, sort, position } });
      if (++segmentCount > MAX_SEGMENTS) return stopAt(0);
      if (!endpoint) continue;
      for (
        let position = Math.max(segment.first, endpoint.cursor + 1, resumePosition);
        position <= segment.last;
        position++
      ) {
        const entry = unitOfWork.getContent(segment)[position - segment.first];
        const view = entry && toEntryView(unitOfWork, endpoint, entry, position);
        if (view && view.status !== 'processed' && !builder.add(view)) return stopAt(position);
      }
    }
  }
  return { messages };
}

function* iterateGroupSegments(
  unitOfWork: UnitOfWork,
  name: GroupName,
  from: string,
): Generator<{ segment: Segment; sort: string }> {
  const { inline } = getGroupRecord(unitOfWork, name);
  let pendingInline = inline && {
    segment: inline.segment,
    sort: formatSegmentSortKey(inline.band, inline.segment.id, inline.segment.last),
  };
  if (pendingInline && pendingInline.sort < from) pendingInline = undefined;
  for (let start = from, limit = INITIAL_SEGMENT_LIMIT; ; limit = NEXT_SEGMENT_LIMIT) {
    const window = unitOfWork.getRange(keyRanges.groupSegments(name, start, limit));
    unitOfWork.requireLoaded(window.map(({ record }) => refs.endpoint(record)));
    for (const { ref, record } of window) {
      if (pendingInline && pendingInline.sort < ref.key.sort) {
        yield pendingInline;
        pendingInline = undefined;
      }
      yield { segment: record, sort: ref.key.sort };
      start = `${ref.key.sort} `;
    }
    if (window.length < limit) break;
  }
  if (pendingInline) yield pendingInline;
}
