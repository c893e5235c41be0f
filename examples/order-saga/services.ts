import { contract, service } from 'parley-broker';
import * as z from 'zod';

export const order = z.object({
  id: z.string().regex(/^[a-z0-9][a-z0-9-]{0,63}$/),
  account: z.string().min(1).max(64),
  sku: z.string().min(1).max(64),
  quantity: z.int().min(1),
  cents: z.int().min(1),
});
const amount = order.pick({ cents: true });
const stockQuantity = order.pick({ quantity: true });

export const ordering = contract('Ordering', {
  PlaceOrder: { sentBy: 'initiator', body: order, replies: ['OrderShipped', 'OrderFailed'] },
  OrderShipped: { sentBy: 'target', body: z.object({ tracking: z.string() }) },
  OrderFailed: { sentBy: 'target', body: z.object({ reason: z.string() }) },
});

export const approval = contract('Approval', {
  Review: { sentBy: 'initiator', body: order, replies: ['Approved', 'Rejected'] },
  Approved: { sentBy: 'target' },
  Rejected: { sentBy: 'target' },
});

export const reservation = contract('Reservation', {
  Reserve: { sentBy: 'initiator', body: stockQuantity, replies: ['Reserved', 'OutOfStock'] },
  Reserved: { sentBy: 'target' },
  OutOfStock: { sentBy: 'target' },
  Release: { sentBy: 'initiator', body: stockQuantity },
});

export const payment = contract('Payment', {
  Charge: { sentBy: 'initiator', body: amount, replies: ['Charged', 'Declined'] },
  Charged: { sentBy: 'target' },
  Declined: { sentBy: 'target' },
  Refund: { sentBy: 'initiator', body: amount },
});

export const shipment = contract('Shipment', {
  // An expired message is never processed, so it is safe to refund. After a reply timeout, it might still ship.
  Ship: { sentBy: 'initiator', body: order.pick({ id: true }), replies: ['Shipped'], expiresAfter: '2d' },
  Shipped: { sentBy: 'target', body: z.object({ tracking: z.string() }) },
});

export const shop = service('Shop', { initiates: [ordering] });
export const orders = service('Orders', { accepts: [ordering], initiates: [approval, reservation, payment, shipment] });
export const approvals = service('Approvals', { accepts: [approval], targetGroups: 'named' });
export const stock = service('Stock', { accepts: [reservation], targetGroups: 'named' });
export const payments = service('Payments', { accepts: [payment], targetGroups: 'named' });
export const shipping = service('Shipping', { accepts: [shipment] });

export const services = [shop, orders, approvals, stock, payments, shipping];
