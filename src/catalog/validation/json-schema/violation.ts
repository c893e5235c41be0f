import type { ErrorObject } from 'ajv';
import { quoteText } from '../../../protocol/errors.ts';

/** A keyword that a value failed. */
export type Violation = Pick<ErrorObject, 'keyword' | 'instancePath' | 'message' | 'params'>;

/** A compiled schema. */
export interface Evaluator {
  /** The maximum steps that it takes for each character of a body. */
  weight: number;
  /** Returns `undefined` for a valid body. Otherwise the last is the keyword that failed, after those of its alternatives. */
  findViolations(value: unknown): Violation[] | undefined;
}

/** Returns the deepest violation. A `type` mismatch loses a tie, since it means that another alternative was intended. */
export function findMostSpecific(violations: Violation[]): Violation {
  const getRank = ({ instancePath, keyword }: Violation) =>
    2 * instancePath.split('/').length + Number(!['type', 'anyOf', 'oneOf', 'if'].includes(keyword));
  return violations.reduce((best, violation) => (getRank(violation) > getRank(best) ? violation : best));
}

/** Returns the end of a sentence about the value, which is called `rootPath`. */
export function describeViolations(violations: Violation[], rootPath: string): string {
  const formatPath = ({ instancePath }: Violation) => `${rootPath}${instancePath.slice(0, 300)}`;
  const formatMessage = ({ message, params }: Violation) => {
    const detail = params.additionalProperty ?? params.propertyName ?? params.allowedValues;
    return `${message?.slice(0, 400)}${detail === undefined ? '' : ` (${quoteText(String(detail))})`}`;
  };
  const failed = violations.at(-1) as Violation;
  const specific = findMostSpecific(violations);
  const hint =
    specific === failed ? '' : `; in the closest alternative, ${formatPath(specific)} ${formatMessage(specific)}`;
  return `violates the keyword "${failed.keyword}" at ${formatPath(failed)}: it ${formatMessage(failed)}${hint}`;
}
