import { serve } from 'parley-broker';
import * as z from 'zod';
import { bank } from './services.ts';

/** Invoked when a message arrives. Returning commits the state and the reply together; throwing commits nothing. */
export const handler = serve(bank, {
  state: z.object({ cents: z.int().default(0) }),

  Deposit({ body }, ctx) {
    ctx.state.cents += body.cents;
    ctx.reply('Balance', ctx.state);
  },

  Withdraw({ body }, ctx) {
    if (body.cents > ctx.state.cents) return ctx.reply('Refused', { reason: 'There is not enough in the account.' });
    ctx.state.cents -= body.cents;
    ctx.reply('Balance', ctx.state);
  },
});
