import { serve } from 'parley-broker';
import * as z from 'zod';
import { settlement } from './services.ts';

const salesTotals = z.object({ seats: z.int().default(0), cents: z.int().default(0) });

/** Reports accumulate in the queue all day, with nothing running, and are totalled at 02:00. */
export const handler = serve(
  settlement,
  {
    state: salesTotals,

    Sales({ body }, ctx) {
      ctx.state.seats += body.seats.length;
      ctx.state.cents += body.cents;
    },
  },
  { activation: { schedule: { cron: '0 2 * * *', timezone: 'Europe/London', for: '2h' } } },
);
