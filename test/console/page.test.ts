import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { indentJson } from '../../src/console/page/format.ts';
import { buildSteps } from '../../src/console/page/steps.ts';

test('indentJson matches JSON.stringify, whatever the whitespace of its input', async () => {
  const matchesStringify = (value, space) =>
    indentJson(JSON.stringify(value, null, space)) === JSON.stringify(value, null, 2);
  await fc.assert(fc.property(fc.jsonValue(), fc.constantFrom('', '\t'), matchesStringify), { seed: 1, numRuns: 500 });
});

test('indentJson leaves the rest unchanged when JSON is truncated inside a string', () => {
  expect(indentJson('[1.50,"a, {b')).toBe('[\n  1.50,\n  "a, {b');
});

// A service can have a conversation with itself, so only the handle distinguishes the sides.
const sides = {
  initiator: { service: 'S', conversation: 'i', read: 2 },
  target: { service: 'S', conversation: 't', read: 7 },
};
const retainedMessages = [
  { service: 'S', conversation: 't', sequence: 3 },
  { service: 'S', conversation: 'i', sequence: 0 },
  { service: 'S', conversation: 't', sequence: 5 },
];
const formatSteps = (position) =>
  buildSteps(retainedMessages, sides, position).map(
    ({ to, gap, message }) => `${to} ${gap?.join('-') ?? message.sequence}`,
  );

test('messages that were not retained are gaps in the diagram', () => {
  const steps = ['target 1-2', 'initiator 1-2', 'target 3', 'initiator 0', 'target 4-4', 'target 5', 'target 6-7'];
  expect(formatSteps({ first: true, last: true })).toEqual(steps);
});

test('messages on another page are not gaps', () => {
  expect(formatSteps({ first: false, last: false })).toEqual(['target 3', 'initiator 0', 'target 4-4', 'target 5']);
});
