export { loadCatalogFile } from '../src/catalog/file.ts';
export { Broker } from './broker.ts';
export type { BrokerProps } from './broker-props.ts';
export type { ActivateOptions, Activation, Target } from './custom-resources/activation.ts';
export type { DomainNameOptions } from './gateway/domain.ts';
export type { ThrottleSettings } from './gateway/gateway.ts';
export type { AlarmOptions, AlarmSettings, Alarms } from './monitoring/alarms.ts';
export type { BrokerMetricOptions } from './monitoring/monitoring.ts';
export type { AutoscaledCapacity, ProvisionedCapacity } from './storage/capacity.ts';
