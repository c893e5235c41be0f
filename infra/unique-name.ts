import { Stack, Stage } from 'aws-cdk-lib';
import type { Construct, IConstruct } from 'constructs';
import { quoteText } from '../src/protocol/errors.ts';
import { isKnownToDiffer } from './validation.ts';

const namedBrokersByApp = new WeakMap<IConstruct, { broker: Construct; name: string }[]>();

/** Throws if another broker of the app has `name`. The two would share metrics, and be one identity to a peer. */
export function registerName(broker: Construct, name: string): void {
  const namedBrokers = namedBrokersByApp.getOrInsertComputed(broker.node.root, () => []);
  const duplicate = namedBrokers.find((entry) => entry.name === name && !isSeparateDeployment(entry.broker, broker));
  if (duplicate) {
    throw new Error(
      `name is ${quoteText(name)} for both ${duplicate.broker.node.path} and ${broker.node.path}. Give each broker its own name.`,
    );
  }
  namedBrokers.push({ broker, name });
}

/** A pipeline deploys one definition as several stages, each to its own account or Region. */
function isSeparateDeployment(first: Construct, second: Construct): boolean {
  const differsIn = (field: 'account' | 'region'): boolean =>
    isKnownToDiffer(Stack.of(first)[field], Stack.of(second)[field]);
  return Stage.of(first) !== Stage.of(second) && (differsIn('account') || differsIn('region'));
}
