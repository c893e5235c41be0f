import type { BrokerOptions } from '../src/ports/ports.ts';

/** A valid Lambda function name that no deployment has. */
export const MISSING_TARGET = 'not-deployed-yet';

/** Makes an embedded host accept an activation on `MISSING_TARGET`, as AWS does. Invoking it still fails. */
export function acceptMissingTarget(ports: BrokerOptions): BrokerOptions {
  const validateTarget = async (target: string) =>
    target === MISSING_TARGET ? undefined : ports.invoker.validateTarget?.(target);
  return { ...ports, invoker: { ...ports.invoker, validateTarget } };
}
