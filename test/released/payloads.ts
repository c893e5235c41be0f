// Inputs of the capture that tests compare with. Changing one invalidates the fixtures that contain it.

export const TRACEPARENT = '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01';
/** JSON text that a parse and stringify round trip would change. */
export const EXACT_BODY = '{ "z": 1.0, "a": [1e2, -0, 12345678901234567890],  "é": "\\u00e9 🎭" }';
/** Exceeds the 48 KiB threshold for blob storage. */
export const BLOB_BODY = JSON.stringify('blob '.repeat(10_000));
/** Exceeds the thresholds for row compression, inline segments and state inside a group record. */
export const COMPRESSED_BODY = JSON.stringify('compressed '.repeat(500));
/** 256 code points, but 257 UTF-16 code units. */
export const LONG_GROUP_KEY = `${'g'.repeat(255)}🎭`;
/** The application's own table, for user writes. */
export const USER_TABLE = 'application-orders';

export const KIOSK_EPOCH = 7;

export function createNotes(...texts: string[]): { type: string; body: string }[] {
  return texts.map((text) => ({ type: 'Note', body: JSON.stringify(text) }));
}
