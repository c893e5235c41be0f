import { distance } from 'fastest-levenshtein';
import { assertedFormats } from './formats.ts';
import { validationKeywords } from './keywords.ts';

// JSON Schema ignores an unknown keyword or format, so a misspelled one would disable its rule without an error.

const splitNames = (names: string): string[] => names.split(/\s+/);

const standardKeywords = [
  ...validationKeywords.keys(),
  ...splitNames(`$schema $id $anchor $dynamicAnchor $recursiveAnchor $vocabulary $defs definitions $comment title
    description default examples deprecated readOnly writeOnly contentEncoding contentMediaType contentSchema
    discriminator externalDocs`),
];
/** Annotations in common use that resemble a standard keyword. */
const similarKeywords = new Set(splitNames('id example comment definition defaults descriptions'));

const standardFormats = [...assertedFormats.keys(), 'float', 'double', 'binary', 'password'];
/** Formats that generators write and that resemble a standard one. */
const SIMILAR_FORMAT =
  /^(?:uuid\d|[cg]uid|ulid|urn|arn|u?int|sint(?:32|64)|ipv?|bytes|mime|ipv\d-?net|(?:int|uint)(?:24|256))$/;

/** Returns the standard keyword that `keyword` is probably a misspelling of. */
export function findIntendedKeyword(keyword: string): string | undefined {
  if (keyword.startsWith('x-') || similarKeywords.has(keyword) || standardKeywords.includes(keyword)) return undefined;
  const isAbbreviation = (name: string) => /^(?:min|max|req|uniq|prop)/.test(keyword) && name.startsWith(keyword);
  return findSimilarName(keyword, standardKeywords) ?? standardKeywords.find(isAbbreviation);
}

/** Returns the standard format that `format` is probably a misspelling of. */
export function findIntendedFormat(format: string): string | undefined {
  if (format.startsWith('x-') || SIMILAR_FORMAT.test(format) || standardFormats.includes(format)) return undefined;
  return findSimilarName(format, standardFormats);
}

/** Ignores case and punctuation, and allows one edit or transposition, or two edits in a long name. */
function findSimilarName(name: string, knownNames: string[]): string | undefined {
  const foldName = (text: string) => text.toLowerCase().replace(/[$_\s-]/g, '');
  const sortLetters = (text: string) => [...text].sort().join('');
  const folded = foldName(name.slice(0, 100));
  const candidates = knownNames.flatMap((knownName) => {
    const foldedKnownName = foldName(knownName);
    const editCount = distance(folded, foldedKnownName);
    const length = Math.min(folded.length, foldedKnownName.length);
    const maxEditCount = length < 3 ? 0 : length >= 7 || sortLetters(folded) === sortLetters(foldedKnownName) ? 2 : 1;
    return editCount <= maxEditCount ? [{ knownName, editCount }] : [];
  });
  return candidates.sort((a, b) => a.editCount - b.editCount)[0]?.knownName;
}
