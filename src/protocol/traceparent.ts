/** Returns `text` if it is a valid W3C `traceparent`. The standard requires that an invalid one is ignored. */
export function parseTraceparent(text: string | undefined): string | undefined {
  return text && /^00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}$/.test(text) ? text : undefined;
}
