// The name under which each field of a record is stored. The strings in this file are part of the storage format, so
// changing one needs a migration. The keys are only names in code, and can be renamed with their types.
import type { FailingType, Monitor, Recovery } from './activation-types.ts';
import type { Deployment, QueueControl } from './admin-types.ts';
import type { Endpoint, EndpointAddress, EndState, Failure, OpenRequest, Reservation } from './endpoint-types.ts';
import { type FieldTable, OPAQUE } from './field-mapping.ts';
import type { DeliveredRange, GroupRecord, Lock } from './group-types.ts';
import type { DeadLetter, Entry, Segment } from './message-types.ts';
import type { ProxyState } from './routing-types.ts';
import type { RecordKind, Records } from './types.ts';

const ADDRESS: FieldTable<EndpointAddress> = { id: 'id', service: 'service', handle: 'handle' };

const OPEN_REQUEST: FieldTable<OpenRequest> = { sequence: 'sequence', type: 'type' };

const PROXY_STATE: FieldTable<ProxyState> = {
  id: 'id',
  beginParameters: ['opening', OPAQUE],
  epoch: 'epoch',
  lastReceivedPosition: 'received',
  ended: 'ended',
  closed: 'closed',
  rejected: 'rejected',
  aborted: ['lost', { error: ['error', OPAQUE], inDoubtThrough: 'doubtThrough' }],
  rejectedAtBegin: 'untouched',
  lastReadSequence: 'read',
  undeliveredRanges: ['returned', { from: 'from', to: 'to', reason: 'reason' }],
  statusUnknownThrough: 'vagueThrough',
};

const END_STATE: FieldTable<EndState> = {
  processedThrough: 'swept',
  pendingEndMessage: ['untold', { error: ['error', OPAQUE] }],
  silent: 'silent',
};

const FAILURE: FieldTable<Failure> = {
  sequence: 'sequence',
  attempts: 'attempts',
  error: 'error',
  quarantinedAt: 'quarantinedAt',
  type: 'type',
  firstFailedAt: 'since',
  poison: 'poison',
};

const RESERVATION: FieldTable<Reservation> = {
  sequence: 'sequence',
  until: 'until',
  anyMessage: 'anyMessage',
  afterPosition: 'after',
  blocksEndpoint: 'blocks',
};

const ENDPOINT: FieldTable<Endpoint> = {
  ...ADDRESS,
  queue: 'queue',
  group: 'group',
  role: 'role',
  contract: 'contract',
  catalogVersion: 'catalogVersion',
  priority: 'priority',
  createdAt: 'begunAt',
  opposite: ['far', { ...ADDRESS, queue: 'queue', group: 'group', ended: 'ended', fireAndForget: 'fireAndForget' }],
  lastSentSequence: 'sent',
  lastAppendedPosition: 'posted',
  lastReadSequence: 'read',
  cursor: 'cursor',
  fencingToken: 'fence',
  expiresAt: 'expiresAt',
  expired: 'expired',
  ended: ['ended', END_STATE],
  purgeAt: 'forgetAt',
  pinned: 'pinned',
  endAfterTimers: 'endAfterTimers',
  erasing: 'erasing',
  failure: ['failure', FAILURE],
  retryAt: 'retryAt',
  deliverSinglyThrough: 'singlyThrough',
  skipPosition: 'skipping',
  expiredBefore: 'expiredBefore',
  timers: ['timers', { name: 'name', id: 'id', dueAt: 'at', fired: 'fired' }],
  sentRequests: ['awaiting', { ...OPEN_REQUEST, timeoutAt: 'timeoutAt', awaited: 'awaited' }],
  receivedRequests: ['owed', OPEN_REQUEST],
  receivedRequestsThrough: 'owedThrough',
  reservations: ['reservations', RESERVATION],
  takenRanges: ['takenRanges', { position: 'position', sequence: 'sequence', count: 'count' }],
  finalMessageCopyName: 'finalNotice',
  takeEpoch: 'takeEpoch',
  formerLocations: ['strays', { group: 'group', band: 'lane' }],
  groupsToLeave: 'leaving',
  maintenanceDueAt: 'choresAt',
  remote: ['remote', PROXY_STATE],
  closeAppended: 'closing',
  lastReportedSequence: 'reported',
};

const ENTRY: FieldTable<Entry> = {
  type: 'type',
  sequence: 'sequence',
  body: 'body',
  sentAt: 'sentAt',
  replyTo: 'replyTo',
  awaited: 'awaited',
  respondsTo: 'respondsTo',
  expiresAt: 'expiresAt',
  traceparent: 'traceparent',
  originalId: 'originalId',
  timer: 'timer',
  tombstone: 'gone',
  rejected: 'rejected',
  bodyMissing: 'bodyMissing',
};

const SEGMENT: FieldTable<Segment> = {
  ...ADDRESS,
  content: ['content', ENTRY],
  blob: 'blob',
  first: 'first',
  last: 'last',
  createdAt: 'bornAt',
  expiresAt: 'expiresAt',
  recoveryScanned: 'ticked',
  retainMs: 'retainMs',
  envelopes: ['envelopes', OPAQUE],
};

const DEAD_LETTER: FieldTable<DeadLetter> = {
  ...ADDRESS,
  content: ['content', ENTRY],
  blob: 'blob',
  queue: 'queue',
  from: 'from',
  contract: 'contract',
  position: 'position',
  reason: 'reason',
  createdAt: 'at',
  group: 'group',
  cleared: ['cleared', { action: 'how', checkAt: 'checkAt' }],
};

const DELIVERED_RANGE: FieldTable<DeliveredRange> = {
  service: 'service',
  handle: 'handle',
  fencingToken: 'fence',
  from: 'from',
  to: 'to',
  lastSequence: 'sequence',
  segmentCount: 'pages',
};

const LOCK: FieldTable<Lock> = {
  id: 'id',
  acquiredAt: 'at',
  until: 'until',
  ranges: ['runs', DELIVERED_RANGE],
  remainingPriority: 'rest',
  deindexed: 'parked',
  readerNotStarted: 'unseen',
  unconfirmed: 'unconfirmed',
  exempt: 'exempt',
};

const GROUP_RECORD: FieldTable<GroupRecord> = {
  ready: ['ready', { priority: 'priority', orderKey: 'since', shard: 'shard' }],
  lock: ['lock', LOCK],
  state: 'state',
  stateVersion: 'stateStamp',
  inline: ['inline', { band: 'lane', segment: ['page', SEGMENT] }],
  lastServedByBand: ['turns', OPAQUE],
  memberCount: 'members',
};

const FAILING_TYPE: FieldTable<FailingType> = {
  type: 'type',
  failedAt: 'failedAt',
  succeededAt: 'succeededAt',
  awaitingSuccess: 'watching',
};

const RECOVERY: FieldTable<Recovery> = {
  checkAt: 'checkAt',
  poisonBefore: 'from',
  probe: ['probe', { ...ADDRESS, cursor: 'cursor', attempts: 'attempts', startedAt: 'at' }],
  retrying: ['retrying', { after: 'after' }],
};

const MONITOR: FieldTable<Monitor> = {
  recheckAt: 'recheckAt',
  backoff: [
    'stall',
    { count: 'count', retryAt: 'retryAt', error: 'error', since: 'since', transient: 'transient', code: 'code' },
  ],
  readerLimit: ['readerLimit', { count: 'count', setAt: 'at' }],
  window: ['window', { scheduleJson: 'of', opensAt: 'opensAt', holdUntil: 'holdUntil' }],
  failingTypes: ['failingTypes', FAILING_TYPE],
  recovery: ['recovery', RECOVERY],
};

const QUEUE_CONTROL: FieldTable<QueueControl> = {
  queue: 'queue',
  paused: 'paused',
  activation: ['activation', OPAQUE],
  watchedUntil: 'watchedUntil',
};

const DEPLOYMENT: FieldTable<Deployment> = {
  catalogIds: 'catalogIds',
  declaredPaths: 'declaredPaths',
  claims: ['claims', OPAQUE],
};

export const STORED_NAMES: { readonly [Kind in RecordKind]: FieldTable<Records[Kind]> } = {
  endpoint: ENDPOINT,
  segment: SEGMENT,
  group: GROUP_RECORD,
  groupState: { version: 'stamp', text: 'text' },
  deadLetter: DEAD_LETTER,
  retained: { ...SEGMENT, until: 'until' },
  taken: {
    ...ADDRESS,
    content: ['content', ENTRY],
    blob: 'blob',
    position: 'position',
    until: 'until',
    takenBy: 'takenBy',
  },
  idempotency: { hash: 'hash', response: ['answer', OPAQUE], purgeAt: 'forgetAt' },
  blobCleanup: { blobs: 'blobs', dueAt: 'dueAt', deleting: 'doomed' },
  slot: { token: 'token', until: 'until', running: 'running', invokedAt: 'invokedAt', handoffLock: 'handedLock' },
  monitor: MONITOR,
  definitions: { content: ['content', OPAQUE], blob: 'blob' },
  controls: { content: ['content', QUEUE_CONTROL], blob: 'blob' },
  sweepCursors: { recent: ['recent', OPAQUE], older: ['older', OPAQUE], due: ['due', OPAQUE] },
  peer: { epoch: 'epoch', lastContactAt: 'contactAt', purgeUntil: 'purgeUntil', handshakePending: 'owesGreeting' },
  identity: { epoch: 'epoch' },
  deployment: { content: ['content', DEPLOYMENT], blob: 'blob' },
  restore: {
    time: 'time',
    includesCatalog: 'includesCatalog',
    phase: 'phase',
    concurrency: ['concurrency', OPAQUE],
    copyNames: 'copyNames',
    stoppedAt: 'stoppedAt',
  },
};
