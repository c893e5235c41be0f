// For `parley local --app examples/order-saga/app.ts`. Shipping is shipping.py, which is deployed on its own.
export { handler as ordersHandler } from './orders.ts';
export { approvalsHandler, paymentsHandler, stockHandler } from './participants.ts';
export { services } from './services.ts';
