import { hash } from 'node:crypto';
import { labelSchema, safeNameSchema } from '../../protocol/fields.ts';

/** The message type and the contract that every database has. */
export const BUILT_IN_NAME = 'DEFAULT';
/** Service Broker's DEFAULT accepts any bytes and Parley's accepts JSON, so the imported one needs a different name. */
const SQL_DEFAULT = 'SqlDefault';

/** A proposed catalog name, and whether it equals the name in the scripts. */
export interface NameCandidate {
  /** Unique among the candidates that are resolved together. */
  identity: string;
  name: string;
  isUnchanged: boolean;
}

/** Converts a service, queue or peer name: `http://shop.example/Orders/In` becomes `shop.example-Orders-In`. */
export function toSafeName(original: string): string {
  if (safeNameSchema.safeParse(original).success) return escapeReservedPrefix(original);
  const parts = original
    .normalize('NFKD')
    .replace(/\p{M}/gu, '')
    .replace(/^[a-z]+:\/\//i, '')
    .split(/[^\w.-]+/);
  const joined = parts.filter(Boolean).join('-');
  return escapeReservedPrefix(joined.replace(/^[_.-]+/, '')).slice(0, 128) || `name-${computeShortHash(original)}`;
}

/** Converts a message type or contract name, which may be almost any text. */
export function toLabelName(original: string): string {
  if (original === BUILT_IN_NAME) return SQL_DEFAULT;
  return original !== '__proto__' && labelSchema.safeParse(original).success
    ? escapeReservedPrefix(original)
    : toSafeName(original);
}

/**
 * Returns a unique name for each candidate, by `identity`. If several propose one name, an unchanged candidate keeps it
 * and the others append a hash of their `identity`. The result therefore does not depend on the order of the scripts.
 */
export function resolveNameConflicts(candidates: NameCandidate[]): Map<string, string> {
  const byName = Map.groupBy(candidates, ({ name }) => name);
  const keepsName = (candidate: NameCandidate): boolean =>
    candidate.isUnchanged || byName.get(candidate.name)?.length === 1;

  const names = new Map(candidates.filter(keepsName).map(({ identity, name }) => [identity, name]));
  const usedNames = new Set(names.values());
  const conflicting = candidates
    .filter((candidate) => !keepsName(candidate))
    .sort((a, b) => (a.identity < b.identity ? -1 : 1));
  for (const { identity, name } of conflicting) {
    let suffix = computeShortHash(identity);
    const withSuffix = (): string => `${name.slice(0, 120)}-${suffix}`;
    while (usedNames.has(withSuffix())) suffix = computeShortHash(suffix);
    usedNames.add(withSuffix());
    names.set(identity, withSuffix());
  }
  return names;
}

function escapeReservedPrefix(name: string): string {
  return name.replace(/^parley\./, 'parley-');
}

function computeShortHash(text: string): string {
  return hash('sha256', text).slice(0, 6);
}
