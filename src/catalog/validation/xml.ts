import type { BodyShape } from '../../protocol/catalog-document.ts';
import { ParleyError } from '../../protocol/errors.ts';
import type { XsdSource } from '../definitions.ts';
import { type Libxml, startLibxml, XmlError } from './libxml.ts';
import { runWithinBudget, TIMED_OUT, type Validator } from './time-budget.ts';
import { compileXsdSet } from './xsd-set.ts';

/** Up to this length, a text with no schema and no entities cannot be slow to parse. */
const MAX_UNINTERRUPTIBLE_LENGTH = 4096;
/** The byte order mark, XML declaration, comments and processing instructions that may precede a DOCTYPE. */
const PROLOG = /^\uFEFF?(?:[ \t\r\n]+|<\?.*?\?>|<!--.*?-->)*/s;

/**
 * Compiled schemas occupy the instance's memory. They are cached by text, so reloading a catalog compiles none again.
 */
let engine: { libxml: Libxml; schemas: Map<string, number> } | undefined;
let loading: Promise<void> | undefined;

export function loadXmlEngine(): Promise<void> {
  loading ??= startLibxml().then((libxml) => {
    engine = { libxml, schemas: new Map() };
  });
  return loading;
}

export function createXmlValidator({ schema, fragment }: BodyShape): Validator {
  const xsds = schema === undefined ? undefined : ([schema].flat() as XsdSource[]);
  const key = JSON.stringify(xsds);
  return (value) => {
    const text = value as string;
    if (!text.isWellFormed() || text.includes('\0')) return 'has a character that XML does not allow';
    const isInterruptible =
      xsds !== undefined || text.length > MAX_UNINTERRUPTIBLE_LENGTH || text.includes('<!DOCTYPE');
    return runOnEngine(isInterruptible, text.length + (key?.length ?? 0), ({ libxml, schemas }) => {
      if (xsds && !schemas.has(key)) schemas.set(key, compileXsdSet(libxml, xsds));
      libxml.validate(fragment ? wrapFragment(text) : text, schemas.get(key));
    });
  };
}

/** Returns a document that is well-formed exactly if `text` is element content, or a document with a DOCTYPE. */
function wrapFragment(text: string): string {
  const [prolog = ''] = PROLOG.exec(text) ?? [];
  return text.startsWith('<!DOCTYPE', prolog.length)
    ? text
    : `${prolog}<fragment>${text.slice(prolog.length)}</fragment>`;
}

function isXsdSource(source: unknown): source is XsdSource {
  if (typeof source !== 'object' || source === null) return typeof source === 'string';
  const { path, text, ...unknownKeys } = source as Record<string, unknown>;
  return typeof path === 'string' && path !== '' && typeof text === 'string' && Object.keys(unknownKeys).length === 0;
}

export async function findXsdError(schema: unknown): Promise<string | undefined> {
  const xsds = [schema].flat();
  if (xsds.length === 0 || !xsds.every(isXsdSource)) {
    return 'for the xml format it must be the text of an XSD, or a list of such texts or of {path, text}';
  }
  await loadXmlEngine();
  const key = JSON.stringify(xsds);
  const errorMessage = runOnEngine(
    true,
    key.length,
    ({ libxml, schemas }) => schemas.has(key) || schemas.set(key, compileXsdSet(libxml, xsds)),
  );
  return errorMessage === TIMED_OUT ? 'the XSD takes too long to compile' : errorMessage;
}

function runOnEngine(
  isInterruptible: boolean,
  characterCount: number,
  work: (current: NonNullable<typeof engine>) => unknown,
): ReturnType<Validator> {
  const current = engine;
  if (!current)
    throw new ParleyError('busy', 'The XML validator is restarting after a validation timed out. Try again.');
  let isInterrupted = false;
  try {
    return runWithinBudget(isInterruptible, characterCount, () => {
      isInterrupted = true;
      const errorMessage = captureXmlError(() => work(current));
      isInterrupted = false;
      return errorMessage;
    });
  } finally {
    if (isInterrupted) {
      [engine, loading] = [undefined, undefined];
      void loadXmlEngine();
    }
  }
}

function captureXmlError(work: () => unknown): string | undefined {
  try {
    work();
    return undefined;
  } catch (error) {
    if (error instanceof XmlError) return error.message;
    throw error;
  }
}
