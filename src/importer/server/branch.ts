import type { SourceLocation } from '../findings.ts';
import type { Token } from '../sql/tokens.ts';
import type { TruthValue } from './conditions.ts';

/** The combined effect of the `IF`, `WHILE` and `CATCH` blocks that enclose a statement. */
export interface Branch {
  runs: TruthValue;
  location: SourceLocation;
  isLoop?: boolean | undefined;
  undecidedConditions?: UndecidedCondition[];
}

/** A condition that only the real server could evaluate. */
export interface UndecidedCondition {
  location: SourceLocation;
  testsExistence: boolean;
  text: string;
}

export function createUndecidedCondition(condition: readonly Token[], location: SourceLocation): UndecidedCondition {
  const testsExistence = condition.some(({ key }) => key === 'EXISTS' || key === 'OBJECT_ID');
  const parts = condition.filter(({ kind }) => !testsExistence || kind === 'string');
  return { location, testsExistence, text: parts.map(({ text }) => text).join(' ') };
}

export function nestBranch(outer: Branch | undefined, inner: Branch): Branch {
  if (outer?.runs === false) return outer;
  if (!outer || outer.runs || inner.runs === false) return inner;
  return {
    ...outer,
    isLoop: outer.isLoop || inner.isLoop,
    undecidedConditions: [...(outer.undecidedConditions ?? []), ...(inner.undecidedConditions ?? [])],
  };
}
