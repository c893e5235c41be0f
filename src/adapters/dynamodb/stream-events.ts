import type { ActivationMarker } from '../../ports/stream.ts';
import { attributes } from './tables.ts';

/** The fields of a Lambda event from the Queues table's stream that `parseActivationMarkers` reads. */
export interface StreamEvent {
  Records: { dynamodb?: { NewImage?: Record<string, { S?: string | undefined }> | undefined } | undefined }[];
}

/** Skips records without an activation marker, so the result does not depend on the event source's filter. */
export function parseActivationMarkers(event: StreamEvent): ActivationMarker[] {
  return event.Records.flatMap(({ dynamodb }): ActivationMarker[] => {
    const queue = dynamodb?.NewImage?.[attributes.activationMarker]?.S;
    const partition = dynamodb?.NewImage?.[attributes.partition]?.S;
    const sort = dynamodb?.NewImage?.[attributes.sort]?.S;
    return queue && partition && sort ? [{ queue, key: { table: 'queues', partition, sort } }] : [];
  });
}
