import { type Connection, contract, serve, service } from 'parley-broker';
import * as z from 'zod';

const banking = contract('Banking', {
  Deposit: { sentBy: 'initiator', body: z.object({ cents: z.int().min(1) }), replies: ['Balance'] },
  Balance: { sentBy: 'target', body: z.object({ cents: z.int() }) },
});
export const bank = service('Bank', { accepts: [banking], targetGroups: 'named' });
export const teller = service('Teller', { initiates: [banking] });

// A Lambda function, started when a message arrives. The new state and the reply commit together, once.
export const handler = serve(bank, {
  state: z.object({ cents: z.int().default(0) }),
  Deposit({ body }, ctx) {
    ctx.state.cents += body.cents;
    ctx.reply('Balance', ctx.state);
  },
});

export async function deposit(parley: Connection, account: string, cents: number) {
  // The conversation ends with the function, even if the request times out.
  await using conversation = parley.as(teller).conversation(bank, banking, { targetGroup: account });
  const reply = await conversation.request('Deposit', { cents });
  return reply.body.cents;
}
