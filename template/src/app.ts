// `npm start` hosts the services and handlers that this file exports.
export { handler } from './bank.ts';
export { bank, teller } from './services.ts';
