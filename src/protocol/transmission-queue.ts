/** Precedes the peer's name in the name of its transmission queue. A user's queue name cannot start with `_`. */
export const TRANSMISSION_QUEUE_PREFIX = '_peer.';

export const toTransmissionQueueName = (peer: string): string => TRANSMISSION_QUEUE_PREFIX + peer;

export const isTransmissionQueue = (queue: string): boolean => queue.startsWith(TRANSMISSION_QUEUE_PREFIX);

/** The inverse of `toTransmissionQueueName`. */
export const toPeerName = (transmissionQueue: string): string =>
  transmissionQueue.slice(TRANSMISSION_QUEUE_PREFIX.length);
