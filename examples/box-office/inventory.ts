import { serve } from 'parley-broker';
import * as z from 'zod';
import { inventory } from './services.ts';

/** One handler at a time locks a concert's state, and its reply commits with it, so no seat is granted twice. */
export const handler = serve(
  inventory,
  {
    state: z.object({ next: z.int().default(1), left: z.int() }),

    RequestSeats({ body }, ctx) {
      const count = Math.min(body.seats, ctx.state.left);
      if (count === 0) return ctx.reply('SoldOut');
      ctx.reply('SeatsGranted', { from: ctx.state.next, count });
      ctx.state = { next: ctx.state.next + count, left: ctx.state.left - count };
    },
  },
  { activation: { maxReaders: 8 } },
);
