import { createLimitError } from '../../protocol/errors.ts';
import type { JsonText } from '../../protocol/fields.ts';
import { limits } from '../../protocol/limits.ts';
import { findRoundedNumber, isRawJson, toJson } from '../messages/json.ts';
import { getSchemaOutput, runSchema, type SchemaResult } from '../messages/schema.ts';

const NO_STATE = 'null';

/**
 * A group's state as one handler sees it. `text` never changes: `getNextState` returns the state for the next handler.
 */
export class GroupState {
  readonly text: JsonText;
  readonly schema: unknown;
  readonly #validation: SchemaResult;
  /** The value that handlers received, and its JSON at that time, which detects an in-place mutation. */
  #exposed: { value: unknown; originalJson: JsonText } | undefined;
  #wasRead = false;
  #assigned: { value: unknown } | undefined;

  private constructor(text: JsonText, schema: unknown, validation: SchemaResult) {
    this.text = text;
    this.schema = schema;
    this.#validation = validation;
  }

  static async open(text: JsonText, schema: unknown): Promise<GroupState> {
    const validation = await (text === NO_STATE ? getInitialValue(schema) : runSchema(schema, JSON.parse(text)));
    return new GroupState(text, schema, validation);
  }

  /** An invalid state throws only when it is read, so the first handler of a group can assign one. */
  get value(): unknown {
    if (this.#assigned) return this.#assigned.value;
    if (this.#validation.issues && this.text === NO_STATE) {
      throw new Error('This group has no state yet. Assign ctx.state before reading it, or give its schema defaults.');
    }
    if (!this.#exposed) {
      const value = clonePlainValue(getSchemaOutput(this.#validation, "The group's stored state"));
      this.#exposed = { value, originalJson: toJson(value, 'The state') };
    }
    this.#wasRead = true;
    return this.#exposed.value;
  }

  set value(value: unknown) {
    this.#assigned = { value };
  }

  /** Serializes and revalidates the state, so that a batch behaves as its messages would if delivered one at a time. */
  async getNextState(): Promise<GroupState> {
    if (!this.#assigned && !this.#wasRead) return this;
    const { value } = this;
    const text = toJson(value, 'The state');
    this.#wasRead = false;
    if (!this.#assigned && text === this.#exposed?.originalJson) return this;

    const bytes = Buffer.byteLength(text);
    if (bytes > limits.stateBytes) {
      throw createLimitError('stateBytes', `The state is ${bytes} bytes`, 'Keep large data in your own table.');
    }
    const rounded = isRawJson(value) ? undefined : findRoundedNumber(this.text, text);
    if (rounded) {
      throw new RangeError(
        'Saving the state would round a number that is too long for JavaScript. ' +
          'Keep it as a string, or read ctx.rawState and assign rawJson(...).',
      );
    }
    const nextState = await GroupState.open(text, this.schema);
    if (text !== NO_STATE) getSchemaOutput(nextState.#validation, 'The new state');
    return nextState;
  }
}

/**
 * Deep-copies arrays and plain objects, since a schema may return one default object for every group. Class instances
 * from a transform are not copied.
 */
function clonePlainValue(value: unknown): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map(clonePlainValue);
  if (Object.getPrototypeOf(value) !== Object.prototype) return value;
  const copy: Record<string, unknown> = { ...value };
  for (const key in copy) if (typeof copy[key] === 'object') copy[key] = clonePlainValue(copy[key]);
  return copy;
}

/**
 * The value of a group with no state: the schema's output for the first of `undefined`, `null` and `{}` that it
 * accepts.
 */
async function getInitialValue(schema: unknown): Promise<SchemaResult> {
  if (schema === undefined) return { value: null };
  for (const emptyValue of [undefined, null]) {
    const validation = await runSchema(schema, emptyValue);
    if (!validation.issues) return validation;
  }
  return runSchema(schema, {});
}
