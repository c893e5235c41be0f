// For `parley local --app examples/box-office/app.ts`, which hosts the services and handlers that a file exports.
export { handler as inventoryHandler } from './inventory.ts';
export { services } from './services.ts';
export { handler as settlementHandler } from './settlement.ts';
