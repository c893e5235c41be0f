import type { BodyShape, ParsedDocument, PeerEntry } from '../protocol/catalog-document.ts';
import { quoteText, type ValidationIssue } from '../protocol/errors.ts';
import { isLoopback } from '../util/loopback.ts';
import { validateSchedule } from './schedule.ts';
import { DEFAULT_NAME, type StoredCatalog } from './stored.ts';
import { findSchemaError } from './validation/body-validator.ts';

/** Returns the issues within individual definitions of a document that has passed schema validation. */
export async function findDefinitionIssues(
  before: StoredCatalog,
  document: ParsedDocument,
): Promise<ValidationIssue[]> {
  const issues: ValidationIssue[] = [];
  const addIssue = (path: string, message: string | undefined) => message && issues.push({ path, message });

  // Compiling is the slow part of an apply, so a schema that is already stored or already compiled is skipped.
  const storedTypes = [...before.messageTypes, ...before.contracts.flatMap((contract) => contract.definition)];
  const toSchemaKey = ({ format, schema }: BodyShape) => JSON.stringify([format, schema]);
  const errorsBySchema = new Map<string, string | undefined>(
    storedTypes.map(({ definition }) => [toSchemaKey(definition), undefined]),
  );
  async function checkShape(path: string, { format, schema, fragment }: BodyShape): Promise<void> {
    if (fragment !== undefined && (format !== 'xml' || (fragment && schema !== undefined))) {
      addIssue(`${path}.fragment`, 'it needs `format: xml` in the same definition, and no `schema`');
    }
    if (schema === undefined) return;
    const key = toSchemaKey({ format, schema });
    if (!errorsBySchema.has(key)) errorsBySchema.set(key, await findSchemaError({ format, schema }));
    addIssue(`${path}.schema`, errorsBySchema.get(key));
  }

  for (const section of ['messageTypes', 'contracts'] as const) {
    for (const name of Object.keys(document[section] ?? {})) {
      addIssue(
        `${section}.${name}`,
        name === DEFAULT_NAME ? 'DEFAULT is built in, and cannot be defined or retired' : findReservedNameError(name),
      );
    }
  }
  for (const section of ['queues', 'services', 'peers', 'routes'] as const) {
    for (const name of Object.keys(document[section] ?? {}))
      addIssue(`${section}.${name}`, findReservedNameError(name));
  }
  for (const [name, shape] of listNonNullEntries(document.messageTypes))
    await checkShape(`messageTypes.${name}`, shape);
  for (const [contract, types] of listNonNullEntries(document.contracts)) {
    for (const [name, type] of listNonNullEntries(types)) {
      const path = `contracts.${contract}.${name}`;
      addIssue(path, findReservedNameError(name));
      if (name === DEFAULT_NAME && ((type.format ?? 'json') !== 'json' || type.schema !== undefined)) {
        addIssue(path, 'DEFAULT accepts any JSON, so it can have no schema and no other format');
      }
      if (type.replyWithin !== undefined && !type.replies?.length)
        addIssue(`${path}.replyWithin`, 'it needs `replies`');
      await checkShape(path, type);
    }
  }
  for (const [name, { activation }] of listNonNullEntries(document.queues)) {
    for (const { path, message } of activation?.schedule ? validateSchedule(activation.schedule) : []) {
      addIssue(`queues.${name}.activation.schedule.${path}`, message);
    }
  }
  for (const [name, peer] of listNonNullEntries(document.peers)) addIssue(`peers.${name}.url`, findUrlError(peer));
  return issues;
}

function listNonNullEntries<Definition>(section: Record<string, Definition | null> = {}): [string, Definition][] {
  return Object.entries(section).filter((entry): entry is [string, Definition] => entry[1] !== null);
}

function findReservedNameError(name: string): string | undefined {
  return name.startsWith('parley.') ? 'names that start with "parley." are reserved for the broker' : undefined;
}

function findUrlError({ url, collect }: PeerEntry): string | undefined {
  if (url === undefined) return collect ? '`collect` needs the URL to collect from' : undefined;
  if (!URL.canParse(url)) return `${quoteText(url)} is not a URL such as https://west.example.com`;
  const { protocol, hostname, username, password } = new URL(url);
  if (username || password || /[?#\s]/.test(url)) return 'it can have no credentials, query, fragment or spaces';
  return protocol === 'https:' || (protocol === 'http:' && isLoopback(hostname))
    ? undefined
    : 'it must be HTTPS, except on loopback';
}
