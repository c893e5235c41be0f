import { createLimitError } from '../../protocol/errors.ts';
import { validateJson } from '../../protocol/exact-json.ts';
import type { JsonText } from '../../protocol/fields.ts';
import { limits } from '../../protocol/limits.ts';
import type { Action } from '../../protocol/requests.ts';
import { assertWithinLimits, measureActions } from '../../protocol/transaction-size.ts';

/** The minimum size of an action in JSON, so that direct access limits the number of actions as HTTP does. */
const MIN_ACTION_BYTES = 16;

export function validateActionSize(actions: Action[] = []): void {
  const size = measureActions(actions);
  assertWithinLimits(size);
  const bytes = size.bodyBytes + actions.length * MIN_ACTION_BYTES;
  if (bytes > limits.commitBytes)
    throw createLimitError('commitBytes', `The actions take ${bytes} bytes`, 'Split them up.');
}

export function validateState(state: JsonText | undefined): void {
  if (state === undefined) return;
  const bytes = Buffer.byteLength(state);
  if (bytes > limits.stateBytes) {
    throw createLimitError('stateBytes', `The state is ${bytes} bytes`, 'Keep the bulk of it in a table of your own.');
  }
  validateJson(state, 'state');
}
