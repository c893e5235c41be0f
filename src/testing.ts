export type { Activated, Hosted } from './hosts/embedded/handlers/application.ts';
export type { HostedContext, HostedFunction } from './hosts/embedded/handlers/invoke-function.ts';
export { type Host, type HostOptions, startHost } from './hosts/embedded/host.ts';
export { type TestKit, type TestKitOptions, testKit } from './hosts/embedded/test-kit.ts';
export type { BrokerEvent } from './ports/events.ts';
