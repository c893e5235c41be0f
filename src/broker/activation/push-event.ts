import type { TargetOutcome } from '../../ports/invoker.ts';
import { SEND_RAW_RESPONSE } from '../../protocol/activation.ts';
import { parseExact, stringifyExact } from '../../protocol/exact-json.ts';
import type { JsonText } from '../../protocol/fields.ts';
import { compressText, decompressText } from '../../protocol/raw-gzip.ts';
import { type Decision, decisionSchema } from '../../protocol/requests.ts';
import type { Batch } from '../../protocol/responses.ts';
import { parseInput } from '../../protocol/validate.ts';

/** Lambda accepts 6 MB, and does not document whether those megabytes are decimal. */
const MAX_EVENT_BYTES = 5_900_000;

const isPreservedByParsing = (text: JsonText): boolean => JSON.stringify(JSON.parse(text)) === text;

/**
 * Invokes the target with `batch`. The target's runtime parses the event, so if parsing would change a value, the exact
 * text is added as `raw`. If both exceed `MAX_EVENT_BYTES`, a target that needs the text requests it in its response.
 */
export async function pushBatch(
  batch: Batch,
  invoke: (event: string) => Promise<TargetOutcome>,
): Promise<TargetOutcome> {
  const text = stringifyExact(batch);
  if (isPreservedByParsing(batch.state) && batch.messages.every(({ body }) => isPreservedByParsing(body)))
    return invoke(text);
  const serializeWithFields = (fields: object): string => `${text.slice(0, -1)},${JSON.stringify(fields).slice(1)}`;
  const eventWithRaw = serializeWithFields({ raw: text });
  if (Buffer.byteLength(eventWithRaw) <= MAX_EVENT_BYTES) return invoke(eventWithRaw);
  const outcome = await invoke(serializeWithFields({ rawOmitted: true }));
  if (!('response' in outcome) || outcome.response.replace(/\s/g, '') !== JSON.stringify(SEND_RAW_RESPONSE))
    return outcome;
  return invoke(JSON.stringify({ rawGzip: compressText(text) }));
}

/** A target responds with a commit request, or with the exact text of one: as a JSON string, or as `rawGzip`. */
export function parseDecision(response: string): Decision {
  const outer = response.trim() === '' ? null : parseExact(response);
  const { rawGzip } = (outer ?? {}) as { rawGzip?: unknown };
  const text = typeof rawGzip === 'string' ? decompressText(rawGzip) : outer;
  const value = typeof text === 'string' ? parseExact(text) : text;
  if (value === null)
    throw new Error("The target's response is empty. Return a commit request: {} commits the whole batch.");
  return parseInput(decisionSchema, value, "target's response");
}
