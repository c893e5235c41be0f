import { type Context, serve } from 'parley-broker';
import * as z from 'zod';
import * as definitions from './services.ts';

const APPROVAL_THRESHOLD_CENTS = 1_000_000;

/** An order's conversations all join the group of the one that placed it, and share this state. */
const sagaState = z.object({
  order: definitions.order,
  shop: z.string(),
  /** The handles of the conversations that the saga has begun. */
  begun: z.partialRecord(z.enum(['approval', 'stock', 'payment', 'shipment']), z.string()).default({}),
  /** The completed steps, which a failure must compensate. */
  done: z.array(z.enum(['reserved', 'charged'])).default([]),
});
type SagaContext = Context<typeof definitions.orders, z.output<typeof sagaState>, never>;

export const handler = serve(definitions.orders, {
  state: sagaState,

  PlaceOrder({ body: order, conversation }, ctx) {
    ctx.state = { order, shop: conversation, begun: {}, done: [] };
    if (order.cents < APPROVAL_THRESHOLD_CENTS) return reserveStock(ctx);
    const review = ctx.begin(definitions.approvals, definitions.approval, { targetGroup: order.id });
    review.send('Review', order).timer({ after: '30d' });
    ctx.state.begun.approval = review.handle;
  },

  Approved(_, ctx) {
    ctx.timer({ after: null });
    reserveStock(ctx);
  },

  Reserved(_, ctx) {
    const { order, begun, done } = ctx.state;
    done.push('reserved');
    const charge = ctx.begin(definitions.payments, definitions.payment, { targetGroup: order.account });
    begun.payment = charge.send('Charge', { cents: order.cents }).handle;
  },

  Charged(_, ctx) {
    const { order, begun, done } = ctx.state;
    done.push('charged');
    begun.shipment = ctx.begin(definitions.shipping, definitions.shipment).send('Ship', { id: order.id }).handle;
  },

  Shipped({ body }, ctx) {
    ctx.send(ctx.state.shop, 'OrderShipped', body);
    endConversations(ctx);
  },

  Rejected: (_, ctx) => failOrder(ctx, 'rejected'),
  OutOfStock: (_, ctx) => failOrder(ctx, 'out of stock'),
  Declined: (_, ctx) => failOrder(ctx, 'payment declined'),
  'parley.Timer': (_, ctx) => failOrder(ctx, 'not approved in time'),
  'parley.Undelivered'({ body }, ctx) {
    if (body.type === 'Ship') failOrder(ctx, 'not shipped in time');
    // It is not an error if the shop has ended its side. Any other undelivered message needs an operator.
    else if (!['OrderShipped', 'OrderFailed'].includes(body.type)) ctx.setAside();
  },

  // The default handlers would end this side immediately. The saga may still have to send on it, so `endConversations`
  // ends it.
  'parley.End'() {},
  'parley.Error': (_, ctx) => ctx.setAside(),
});

function reserveStock(ctx: SagaContext): void {
  const { order, begun } = ctx.state;
  const reservation = ctx.begin(definitions.stock, definitions.reservation, { targetGroup: order.sku });
  begun.stock = reservation.send('Reserve', { quantity: order.quantity }).handle;
}

/** Compensates in the same commit that notifies the shop, so neither can happen without the other. */
function failOrder(ctx: SagaContext, reason: string): void {
  const { order, shop, begun, done } = ctx.state;
  if (begun.payment && done.includes('charged')) ctx.send(begun.payment, 'Refund', { cents: order.cents });
  if (begun.stock && done.includes('reserved')) ctx.send(begun.stock, 'Release', { quantity: order.quantity });
  ctx.send(shop, 'OrderFailed', { reason });
  endConversations(ctx);
}

/** The group and its state are deleted when its last conversation ends. */
function endConversations(ctx: SagaContext): void {
  for (const conversation of [ctx.state.shop, ...Object.values(ctx.state.begun)]) ctx.end({ conversation });
}
