import { type Connection, serve } from 'parley-broker';
import * as z from 'zod';
import { approval, approvals, payments, stock } from './services.ts';

/** A group for each product. */
export const stockHandler = serve(stock, {
  state: z.object({ left: z.int().default(0) }),
  Reserve({ body }, ctx) {
    if (body.quantity > ctx.state.left) return ctx.reply('OutOfStock');
    ctx.state.left -= body.quantity;
    ctx.reply('Reserved');
  },
  Release({ body }, ctx) {
    ctx.state.left += body.quantity;
  },
});

/** A group for each account. */
export const paymentsHandler = serve(payments, {
  state: z.object({ cents: z.int().default(0) }),
  Charge({ body }, ctx) {
    if (body.cents > ctx.state.cents) return ctx.reply('Declined');
    ctx.state.cents -= body.cents;
    ctx.reply('Charged');
  },
  Refund({ body }, ctx) {
    ctx.state.cents += body.cents;
  },
});

const pendingReview = z.object({ conversation: z.string() });

/** A group for each order. It stores the handle and leaves the request open, so nothing runs while a person decides. */
export const approvalsHandler = serve(approvals, {
  state: pendingReview,
  Review({ conversation }, ctx) {
    ctx.state = { conversation };
  },
  'parley.End'(_, ctx) {
    ctx.state = null;
    ctx.end();
  },
});

/** Sends the approver's decision, possibly days or weeks after the request. */
export async function submitReview(
  connection: Connection,
  orderId: string,
  decision: 'Approved' | 'Rejected',
): Promise<void> {
  const request = await connection.queue(approvals).state(orderId, pendingReview);
  if (!request) throw new Error(`The order ${orderId} is not waiting for approval.`);
  await connection.as(approvals).reopen(request.conversation, approval).send(decision);
}
