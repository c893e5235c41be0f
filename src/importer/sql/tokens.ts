import { ScriptError, type SourceLocation } from '../findings.ts';

export interface Token {
  /** `bracketed` is `[a]` and `quoted` is `"a"`. A `command` is a whole SQLCMD line, `GO` among them. */
  kind: 'word' | 'string' | 'bracketed' | 'quoted' | 'symbol' | 'command';
  /** Without its quotes and escapes. */
  text: string;
  /** A word in uppercase, or a symbol. Empty for other kinds, so that `[END]` is never a keyword. */
  key: string;
  line: number;
}

const SPACE = /[^\S\n]+/y;
// `$(Name)` stays inside its word. U+FFFD does too, so that a name in the wrong encoding is reported whole.
const WORD = /(?:\$\([^()\s]{1,128}\)|[\w@#\u00a1-\u1fff\u3001-\ufefe\uff00-\uffff]+|\$)+/y;
const COMMAND = /go(?:[^\S\n]+\d+)?[^\S\n]*(?:;[^\S\n]*)?(?=--|\/\*|\n|$)|(?::[a-z]+\b|!!)[^\n]*/iy;
const INVISIBLE = /[\p{Cc}\p{Cf}]/u;
const COMMENT_MARK = /\/\*|\*\//g;

const QUOTE_SYNTAX = {
  "'": { kind: 'string', close: "'" },
  '"': { kind: 'quoted', close: '"' },
  '[': { kind: 'bracketed', close: ']' },
} as const;

/**
 * Splits T-SQL, whose lines end in `\n`, into tokens. `expand` fills in SQLCMD variables; it is called as each token is
 * taken, so a `:setvar` applies to what follows it. Without it the text is dynamic SQL, which has no commands.
 */
export function* tokenize(text: string, start: SourceLocation, expand?: (text: string) => string): Generator<Token> {
  let line = start.line;
  let offset = 0;
  let startsLine = true;

  const consumePattern = (pattern: RegExp): string | undefined => {
    pattern.lastIndex = offset;
    if (!pattern.test(text)) return undefined;
    const matched = text.slice(offset, pattern.lastIndex);
    offset = pattern.lastIndex;
    return matched;
  };
  const advanceTo = (end: number, construct: string): void => {
    if (end < 0) throw new ScriptError({ ...start, line }, `The ${construct} that opens here is never closed.`);
    for (; offset < end; offset++) if (text[offset] === '\n') line++;
  };

  while (offset < text.length) {
    if (text[offset] === '\n') {
      advanceTo(offset + 1, 'line');
      startsLine = true;
      continue;
    }
    if (consumePattern(SPACE)) continue;
    if (text.startsWith('--', offset)) {
      const end = text.indexOf('\n', offset);
      offset = end < 0 ? text.length : end;
      continue;
    }
    if (text.startsWith('/*', offset)) {
      advanceTo(findCommentEnd(text, offset), 'comment');
      continue;
    }

    const command = startsLine && expand && consumePattern(COMMAND);
    startsLine = false;
    if (command) {
      yield { kind: 'command', text: command, key: '', line };
      continue;
    }

    if (text[offset + 1] === "'" && (text[offset] === 'N' || text[offset] === 'n')) offset++;
    const char = text.charAt(offset);
    if (char === "'" || char === '"' || char === '[') {
      const { kind, close } = QUOTE_SYNTAX[char];
      const [startOffset, firstLine] = [offset + 1, line];
      advanceTo(findQuoteEnd(text, startOffset, close), char);
      const raw = text.slice(startOffset, offset - 1);
      yield { kind, text: (expand?.(raw) ?? raw).replaceAll(close + close, close), key: '', line: firstLine };
      continue;
    }

    const word = consumePattern(WORD);
    if (word === undefined) {
      // An invisible character, typically pasted from a terminal or a web page, could hide the adjacent statement.
      if (INVISIBLE.test(char)) {
        const code = char.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0');
        throw new ScriptError({ ...start, line }, `The invisible character U+${code} is not T-SQL. Remove it.`);
      }
      offset++;
      yield { kind: 'symbol', text: char, key: char, line };
      continue;
    }
    const expanded = expand?.(word) ?? word;
    if (expanded === word) yield { kind: 'word', text: word, key: word.toUpperCase(), line };
    else yield* tokenize(expanded, { ...start, line });
  }
}

/** T-SQL's comments nest. */
function findCommentEnd(text: string, startOffset: number): number {
  let depth = 0;
  COMMENT_MARK.lastIndex = startOffset;
  for (let mark = COMMENT_MARK.exec(text); mark; mark = COMMENT_MARK.exec(text)) {
    depth += mark[0] === '/*' ? 1 : -1;
    if (depth === 0) return COMMENT_MARK.lastIndex;
  }
  return -1;
}

function findQuoteEnd(text: string, startOffset: number, close: string): number {
  let offset = text.indexOf(close, startOffset);
  while (offset >= 0 && text[offset + 1] === close) offset = text.indexOf(close, offset + 2);
  return offset < 0 ? -1 : offset + 1;
}
