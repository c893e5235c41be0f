import { inspect } from 'node:util';
import { Arn, ArnFormat, type Duration, type IResource, Stack, Token } from 'aws-cdk-lib';
import type { Construct } from 'constructs';

/** Throws unless `value` is an integer from `min` to `max`. A token passes, since its value is known only on deploy. */
export function validateInteger(prop: string, value: number, min: number, max = Infinity): void {
  if (Token.isUnresolved(value) || (Number.isInteger(value) && value >= min && value <= max)) return;
  const range = max === Infinity ? `of at least ${min}` : `from ${min} to ${max}`;
  throw new Error(`${prop} is ${inspect(value)}. Use an integer ${range}.`);
}

/** Throws for a token, such as a `CfnParameter`'s value, in a prop whose value synthesis needs. */
export function validateResolved(prop: string, value: unknown): void {
  if (Token.isUnresolved(value)) throw new Error(`${prop} is known only on deploy. Use a literal or a context value.`);
}

/** Throws unless `duration` is undefined, or a `Duration` above zero. */
export function validatePositiveDuration(prop: string, duration: Duration | undefined): void {
  if (duration !== undefined && typeof duration?.isUnresolved !== 'function') {
    throw new Error(`${prop} is ${inspect(duration)}. Use a Duration, such as Duration.days(7).`);
  }
  if (!duration || duration.isUnresolved() || duration.toMilliseconds({ integral: false }) > 0) return;
  throw new Error(`${prop} is ${duration.toHumanString()}. Use a duration above zero, or omit it.`);
}

/** Whether both values are known at synthesis, and differ. */
export function isKnownToDiffer(first: string, second: string): boolean {
  return !Token.isUnresolved(first) && !Token.isUnresolved(second) && first !== second;
}

/** The Region and account in `arn` if it is known at synthesis, and otherwise those of `resource`. */
export function getEnvironment(resource: IResource, arn: string): { region: string; account: string } {
  if (Token.isUnresolved(arn)) return resource.env;
  const { region = '', account = '' } = Arn.split(arn, ArnFormat.NO_RESOURCE_NAME);
  return { region, account };
}

/** Throws if `region`, that of the resource in `prop`, is known to differ from the Region of `scope`. */
export function validateSameRegion(scope: Construct, prop: string, region: string): void {
  const expected = Stack.of(scope).region;
  if (isKnownToDiffer(region, expected)) {
    throw new Error(`${prop} is in ${region}, and the broker is in ${expected}. Use one in ${expected}.`);
  }
}
