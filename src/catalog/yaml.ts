import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  parseDocument,
  type Scalar,
  type YAMLError,
} from 'yaml';
import * as z from 'zod';
import { catalogDocumentSchema } from '../protocol/catalog-document.ts';
import { quoteText, type ValidationIssue } from '../protocol/errors.ts';

export interface YamlCatalog {
  /** The document, with keywords and enum values normalized to their spelling in `catalogDocumentSchema`. */
  value: unknown;
  /** The line of each path in the text. */
  lines: Map<string, number>;
  issues: (ValidationIssue & { line: number })[];
}

const TAB_WIDTHS = [2, 3, 4, 5, 6, 7, 8];

/** Parses YAML or JSON, tolerating tab indentation and variant spellings of keywords. */
export function parseYamlCatalog(text: string): YamlCatalog {
  const original = parseYamlText(text);
  if (!original.firstTabLine) return original;

  // YAML forbids indenting with tabs. Allow it where their width makes no difference to the meaning.
  const expandTabs = (width: number) =>
    text.replace(/^[ \t]+/gm, (indent) => indent.replaceAll('\t', ' '.repeat(width)));
  const attempts = TAB_WIDTHS.map((width) => parseYamlText(expandTabs(width)));
  const validAttempts = attempts.filter((attempt) => attempt.issues.length === 0);
  const distinctValues = new Set(validAttempts.map(({ value }) => JSON.stringify(value).replace(/ +/g, ' ')));
  const isUnambiguous = distinctValues.size === 1 || (distinctValues.size === 0 && !/^\t* +[^\s#]/m.test(text));
  if (isUnambiguous) return validAttempts[0] ?? attempts[0] ?? original;
  const parsed = attempts.find(({ issues }) => issues[0]?.path);
  if (distinctValues.size === 0 && parsed) return parsed;
  const message = 'tabs and spaces are mixed so that the nesting is unclear. Indent with spaces';
  return { ...original, issues: [{ path: '', line: original.firstTabLine, message }] };
}

/** `firstTabLine` is the first line that is indented with a tab, if the text has a syntax error. */
function parseYamlText(text: string): YamlCatalog & { firstTabLine?: number } {
  const lineCounter = new LineCounter();
  // The library's check for duplicate keys takes quadratic time, so `normalizeTree` does it instead.
  const tree = parseDocument(text, {
    lineCounter,
    prettyErrors: false,
    uniqueKeys: false,
    stringKeys: true,
    merge: true,
  });
  const getLine = (offset = 0) => lineCounter.linePos(offset).line;
  const syntaxErrors = [...tree.errors, ...tree.warnings];
  const tab = syntaxErrors.length > 0 ? /^ *\t[ \t]*[^\s#]/m.exec(text) : null;
  const result: YamlCatalog & { firstTabLine?: number } = {
    value: undefined,
    lines: new Map([['', 1]]),
    // Only the first syntax error is reported, since it causes many more.
    issues: syntaxErrors.slice(0, 1).map((error) => toSyntaxIssue(error, getLine(error.pos[0]), text)),
    firstTabLine: tab ? getLine(tab.index) : undefined,
  };
  if (result.issues.length === 0) normalizeTree(tree, result, getLine);
  if (result.issues.length > 0) return result;
  try {
    result.value = JSON.parse(JSON.stringify(tree.toJS({ maxAliasCount: 100_000 })));
  } catch (error) {
    result.issues.push({ path: '', line: 1, message: `its aliases cannot be expanded: ${(error as Error).message}` });
  }
  return result;
}

function toSyntaxIssue({ code, message }: YAMLError, line: number, text: string): YamlCatalog['issues'][number] {
  const sourceLine = text.split('\n')[line - 1] ?? '';
  if (code === 'MULTIPLE_DOCS')
    return { path: '', line, message: 'a catalog file holds one document, and a second starts here' };
  const cause = sourceLine.includes('\u00a0') ? 'a no-break space (U+00A0) is used instead of a space' : message;
  return { path: '', line, message: `${cause}, in ${quoteText(sourceLine.trim())}` };
}

const foldKeyword = (word: string): string => word.toLowerCase().replace(/[_-]/g, '');
const normalizeKeyword = (word: string, keywords: string[]): string =>
  keywords.find((keyword) => foldKeyword(keyword) === foldKeyword(word)) ?? word;
const isBlank = (node: unknown): boolean => node === null || (isScalar(node) && node.value === null && !node.source);

/** Walks `tree` along with the document's schema, recording lines and normalizing keywords. Names keep their case. */
function normalizeTree(tree: Document, { lines, issues }: YamlCatalog, getLine: (offset?: number) => number): void {
  const anchors = new Set<string>();
  const addIssue = (path: string, message: string) => issues.push({ path, line: lines.get(path) ?? 1, message });

  function visitNode(node: unknown, expectedSchema: z.core.$ZodType | undefined, path: string): void {
    const schema = unwrapSchema(expectedSchema);
    if (isNode(node) && node.anchor) anchors.add(node.anchor);
    if (isAlias(node) && !anchors.has(node.source)) addIssue(path, 'a value that starts with "*" needs quotes');
    else if (isScalar(node) && typeof node.value === 'string' && schema instanceof z.ZodEnum) {
      node.value = normalizeKeyword(node.value, schema.options as string[]);
    } else if (isSeq(node)) {
      for (const [index, item] of node.items.entries()) {
        if (isNode(item)) lines.set(`${path}[${index}]`, getLine(item.range?.[0]));
        visitNode(item, schema instanceof z.ZodArray ? schema.element : undefined, `${path}[${index}]`);
      }
    } else if (isMap<Scalar, unknown>(node)) {
      const shape: Record<string, z.core.$ZodType> | undefined =
        schema instanceof z.ZodObject ? schema.shape : undefined;
      const seenKeys = new Set<string>();
      node.items = node.items.filter(({ key, value }) => {
        if (key.source === '<<' && key.type === 'PLAIN') {
          visitNode(value, expectedSchema, path);
          return true;
        }
        const name = normalizeKeyword(String(key.value), Object.keys(shape ?? {}));
        const childPath = path ? `${path}.${name}` : name;
        key.value = name;
        lines.set(childPath, getLine(key.range?.[0]));
        if (seenKeys.has(name)) addIssue(childPath, `${quoteText(name)} is given twice`);
        seenKeys.add(name);
        if (isBlank(value) && schema instanceof z.ZodRecord) {
          addIssue(
            childPath,
            'nothing follows this name. Write {} to define it with the defaults, or null to retire it',
          );
        }
        visitNode(value, schema instanceof z.ZodRecord ? schema.valueType : shape?.[name], childPath);
        // Drops a section whose entries are all commented out.
        return !(isBlank(value) && path === '' && shape?.[name]);
      });
    }
  }
  visitNode(tree.contents, catalogDocumentSchema, '');
}

/** Strips optional, nullable and default wrappers, and selects the object option of a union. */
function unwrapSchema(schema: z.core.$ZodType | undefined): z.core.$ZodType | undefined {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodNullable || schema instanceof z.ZodDefault) {
    return unwrapSchema(schema.unwrap());
  }
  return schema instanceof z.ZodUnion ? schema.options.find((option) => option instanceof z.ZodObject) : schema;
}
