import { contract, serve, service } from 'parley-broker';
import * as z from 'zod';

export const counting = contract('Counting', {
  Add: { sentBy: 'initiator', body: z.int() },
  Total: { sentBy: 'target', body: z.int() },
});
export const counter = service('Counter', { accepts: [counting], targetGroups: 'named' });
export const caller = service('Caller', { initiates: [counting] });

export const handler = serve(counter, {
  state: z.object({ total: z.int().default(0) }),
  Add({ body }, ctx) {
    ctx.state = { total: ctx.state.total + body };
    ctx.reply('Total', ctx.state.total);
  },
});

export const readers = { handler, maxReaders: 4, max: 10, timeout: '5s' };
