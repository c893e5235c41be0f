import type { Activation } from '../../protocol/activation.ts';
import type { BrokerRuntime } from '../runtime/runtime.ts';

/**
 * Why `activation` cannot be set on `queue`, if its target cannot be invoked. The queue's current target is accepted,
 * so that its other settings can still be changed and the live catalog can be applied again.
 */
export async function validateTarget(
  runtime: BrokerRuntime,
  queue: string,
  { target }: Activation,
): Promise<string | undefined> {
  const error = await runtime.ports.invoker.validateTarget?.(target);
  if (error === undefined) return undefined;
  const { settings } = await runtime.catalog.refresh();
  return settings.get(queue)?.activation?.target === target ? undefined : error;
}
