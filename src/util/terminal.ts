/**
 * Escapes control characters and bidirectional overrides, which a terminal would interpret, except newlines and tabs.
 */
export function escapeControlCharacters(text: string): string {
  return text.replace(
    /[^\P{Cc}\n\t]|\p{Bidi_Control}/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}
