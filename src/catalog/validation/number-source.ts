import { forEachToken } from '../../protocol/json-scan.ts';
import { type Decimal, toDecimal } from './decimal.ts';

export type Container = Record<string | number, unknown>;
/** The location of a value in a body, in ajv's form. The root value has no parent. */
export type ValueLocation = { parentData?: Container; parentDataProperty?: string | number };

const LONG_NUMBER = /(?:^|[\s:,[])-?(?:[\d.]{16}|[\d.]+[eE][+-]?\d{3})/;

/** Whether a double might not hold some number of this JSON text. */
export const hasLongNumber = (text: string): boolean => LONG_NUMBER.test(text);

/**
 * The body with long numbers that is being validated. `sourceContainers` maps each of its objects and arrays to a copy
 * in which those numbers are strings of their source text.
 */
let currentBody: { value: unknown; text: string; sourceContainers?: Map<unknown, unknown> } | undefined;

/** Makes the body's source `text` available to `getExactDecimal` until `work` returns. */
export function withNumberSource<Result>(value: unknown, text: string, work: () => Result): Result {
  currentBody = { value, text };
  try {
    return work();
  } finally {
    currentBody = undefined;
  }
}

/** Whether the body that is being validated has long numbers. */
export const hasNumberSource = (): boolean => currentBody !== undefined;

export function getExactDecimal(number: number, { parentData, parentDataProperty = 0 }: ValueLocation): Decimal {
  if (!currentBody) return toDecimal(number);
  currentBody.sourceContainers ??= buildSourceContainers(currentBody.value, currentBody.text);
  const source = (currentBody.sourceContainers.get(parentData) as Container | undefined)?.[parentDataProperty];
  return toDecimal(typeof source === 'string' ? source : number);
}

function buildSourceContainers(body: unknown, text: string): Map<unknown, unknown> {
  let quotedText = '';
  let copiedEnd = 0;
  forEachToken(text, (token, offset) => {
    if (token[0] === '"' || !hasLongNumber(token)) return false;
    quotedText += `${text.slice(copiedEnd, offset)}"${token}"`;
    copiedEnd = offset + token.length;
    return false;
  });
  const root: unknown = JSON.parse(quotedText + text.slice(copiedEnd));
  const sourceContainers = new Map<unknown, unknown>([[undefined, [root]]]);
  const mapContainers = (node: unknown, source: unknown): void => {
    if (typeof node !== 'object' || node === null) return;
    sourceContainers.set(node, source);
    const sourceChildren = Object.values(source as Container);
    for (const [index, child] of Object.values(node).entries()) mapContainers(child, sourceChildren[index]);
  };
  mapContainers(body, root);
  return sourceContainers;
}
