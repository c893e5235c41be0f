import * as z from 'zod';
import { endErrorSchema } from '../../protocol/requests.ts';
import { appendToOpposite } from '../conversations/append.ts';
import { getOppositeEndpoint, removeWhere, saveEndpoint } from '../conversations/endpoint.ts';
import type { Entry } from '../records/message-types.ts';
import type { ProxyState } from '../records/routing-types.ts';
import type { UnitOfWork } from '../transaction/unit-of-work.ts';
import { CONTROL_TYPES, type ProxyEndpoint } from './names.ts';

/** Each costs about 50 bytes on every write of the proxy. */
const MAX_UNDELIVERED_RANGES = 100;

const readBodySchema = z.object({ read: z.int().min(0) });
const undeliveredBodySchema = z.object({
  about: z.int().min(1),
  reason: z.enum(['expired', 'discarded', 'skipped', 'unhandled']),
  type: z.string(),
});

/** Applies a system or control message from the peer. Returns false if it violates the protocol. */
export function acceptSystemMessage(
  unitOfWork: UnitOfWork,
  proxy: ProxyEndpoint,
  { type, body, sentAt }: Entry,
): boolean {
  const { remote } = proxy;
  const value: unknown = JSON.parse(body);
  const entry = { type, sequence: 0, body, sentAt };
  if (remote.closed) return false;
  switch (type) {
    case 'parley.End':
    case 'parley.Error':
      if (remote.ended || (type === 'parley.Error' && !endErrorSchema.safeParse(value).success)) return false;
      remote.ended = true;
      markOppositeEnded(unitOfWork, proxy, type === 'parley.End' ? { ...entry, body: '{}' } : entry);
      return true;
    case CONTROL_TYPES.rejected:
      if (!endErrorSchema.safeParse(value).success) return false;
      markOppositeEnded(unitOfWork, proxy, { ...entry, type: 'parley.Error' });
      return true;
    case 'parley.Undelivered':
      return acceptUndelivered(unitOfWork, proxy, entry, undeliveredBodySchema.safeParse(value).data);
    case CONTROL_TYPES.read:
      remote.lastReadSequence = readBodySchema.safeParse(value).data?.read;
      return remote.lastReadSequence !== undefined;
    case CONTROL_TYPES.close:
      remote.closed = remote.ended;
      return remote.closed === true;
    default:
      return false;
  }
}

/** Appends `entry` to the local endpoint's log only the first time, and only if that endpoint has not ended. */
export function markOppositeEnded(unitOfWork: UnitOfWork, proxy: ProxyEndpoint, entry: Entry): void {
  const localEndpoint = getOppositeEndpoint(unitOfWork, proxy);
  if (!localEndpoint.opposite.ended && !localEndpoint.ended) appendToOpposite(unitOfWork, proxy, entry);
  localEndpoint.opposite.ended = true;
  saveEndpoint(unitOfWork, localEndpoint);
}

function acceptUndelivered(
  unitOfWork: UnitOfWork,
  proxy: ProxyEndpoint,
  entry: Entry,
  body?: z.infer<typeof undeliveredBodySchema>,
): boolean {
  const localEndpoint = getOppositeEndpoint(unitOfWork, proxy);
  if (!body || body.about > localEndpoint.lastSentSequence) return false;
  recordUndelivered(proxy.remote, body);
  if (localEndpoint.sentRequests) {
    localEndpoint.sentRequests = removeWhere(localEndpoint.sentRequests, ({ sequence }) => sequence === body.about);
    saveEndpoint(unitOfWork, localEndpoint);
  }
  if (!localEndpoint.ended?.silent) appendToOpposite(unitOfWork, proxy, entry);
  return true;
}

function recordUndelivered(remote: ProxyState, { about, reason }: z.infer<typeof undeliveredBodySchema>): void {
  remote.undeliveredRanges ??= [];
  const latest = remote.undeliveredRanges.at(-1);
  if (latest?.to === about - 1 && latest.reason === reason) latest.to = about;
  else remote.undeliveredRanges.push({ from: about, to: about, reason });
  if (remote.undeliveredRanges.length <= MAX_UNDELIVERED_RANGES) return;
  remote.statusUnknownThrough = Math.max(remote.statusUnknownThrough ?? 0, remote.undeliveredRanges.shift()?.to ?? 0);
}
