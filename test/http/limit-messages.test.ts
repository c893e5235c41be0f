import { expect, test } from 'vitest';
import * as z from 'zod';
import { activationSchema } from '../../src/protocol/activation.ts';
import { labelSchema } from '../../src/protocol/fields.ts';
import { commitRequestSchema, receiveRequestSchema, sendRequestSchema } from '../../src/protocol/requests.ts';
import { parseInput } from '../../src/protocol/validate.ts';

const matchProblem = (code, message) => expect.objectContaining({ code, message: expect.stringMatching(message) });

test.each([
  [activationSchema, { target: 'f', max: 2000 }, /^max .* messagesPerCall of 1000\. Lower it/],
  [receiveRequestSchema, { max: 2000 }, /^max .* messagesPerCall of 1000\. Use several calls/],
  [sendRequestSchema, { messages: Array(1001).fill({}) }, /^messages .* messagesPerCall of 1000\. Use several calls/],
  [commitRequestSchema, { lock: 'l', unhandled: Array(1001).fill('id') }, /^unhandled .* messagesPerCall of 1000/],
  [receiveRequestSchema, { wait: 21 }, /^wait is too long, past the limit waitSeconds of 20/],
  [labelSchema, 'x'.repeat(257), /^The value is too long, past the limit nameLength of 256/],
])('schema %# states its own limit', (schema, value, message) => {
  expect(() => parseInput(schema, value, 'value')).toThrow(matchProblem('limit_exceeded', message));
});

test.each([
  [z.object({ max: z.int().max(5) }), { max: 6 }, /max: .*5/],
  [z.object({ text: z.string().max(3000) }), { text: 'x'.repeat(3001) }, /text: .*3000/],
  [activationSchema, { target: 'f'.repeat(257) }, /target: .*256/],
])("schema %# does not get a limit from a field's name or maximum", (schema, value, message) => {
  expect(() => parseInput(schema, value, 'value')).toThrow(matchProblem('invalid_request', message));
});
