/** A message's id is the receiving endpoint's id, a dot, and the position in that endpoint's message log. */
export function splitMessageId(text: string): { id: string; position: number } {
  const [id = '', position] = text.split('.');
  return { id, position: Number(position) };
}
