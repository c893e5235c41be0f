import { contract, service } from 'parley-broker';
import * as z from 'zod';

const amount = z.object({ cents: z.int().min(1) });

/** The messages that each side may send. The broker rejects any other, and both sides take their types from it. */
export const banking = contract('Banking', {
  Deposit: { sentBy: 'initiator', body: amount, replies: ['Balance'] },
  Withdraw: { sentBy: 'initiator', body: amount, replies: ['Balance', 'Refused'] },
  Balance: { sentBy: 'target', body: z.object({ cents: z.int() }) },
  Refused: { sentBy: 'target', body: z.object({ reason: z.string() }) },
});

/** Each account is a named group. Processed messages are retained for a day, so that the console can show them. */
export const bank = service('Bank', { accepts: [banking], targetGroups: 'named', retention: '1d' });
export const teller = service('Teller', { initiates: [banking], retention: '1d' });
