import { CustomResource, Stack } from 'aws-cdk-lib';
import * as lambda from 'aws-cdk-lib/aws-lambda';
import { Construct } from 'constructs';
import * as z from 'zod';
import { validateSchedule } from '../../src/catalog/schedule.ts';
import type { ActivationProperties } from '../../src/hosts/aws/installer.ts';
import { activationSchema, type Schedule } from '../../src/protocol/activation.ts';
import type { Functions } from '../functions/functions.ts';
import { validateResolved } from '../validation.ts';
import { getRevision } from './revision.ts';

/** A function that the app defines, or an alias of one. */
export type Target = lambda.Function | lambda.Alias;

export interface ActivateOptions {
  /** `push` invokes the function with a batch and commits its response; `pull` only starts it. Default: `push`. */
  readonly mode?: 'push' | 'pull';
  /** The maximum number of concurrent invocations. Default: 1. */
  readonly maxReaders?: number;
  /** The maximum number of messages in one pushed batch. Default: 100. */
  readonly max?: number;
  /** Lets messages accumulate, and drains the queue on this schedule. Default: activate when a message arrives. */
  readonly schedule?: Schedule;
  /** The queue to activate, if the service has several. Default: the service's own queue. */
  readonly queue?: string;
}

const LAMBDA_DEFAULT_TIMEOUT_SECONDS = 3;

interface ActivationProps extends ActivateOptions {
  queue: string;
  target: Target;
  functions: Functions;
}

/**
 * Registers a queue's activation target. It is a child of the target construct, so that the broker's stack never
 * references another stack.
 */
export class Activation extends Construct {
  readonly queue: string;
  /** The activation as JSON, in the admin API's request format. */
  readonly definition: string;

  constructor(scope: Construct, id: string, { queue, target, functions, ...options }: ActivationProps) {
    super(scope, id);
    const timeoutSeconds =
      getTargetFunction(target).timeout?.toSeconds({ integral: false }) ?? LAMBDA_DEFAULT_TIMEOUT_SECONDS;
    for (const [name, value] of Object.entries({ ...options, timeout: timeoutSeconds }))
      validateResolved(`The ${name} of ${target.node.path}`, value);
    const { data, error } = activationSchema.safeParse({
      ...options,
      timeout: timeoutSeconds,
      target: 'known on deploy',
    });
    const issues = error
      ? [z.prettifyError(error)]
      : (data.schedule ? validateSchedule(data.schedule) : []).map(({ path, message }) => `${path}: ${message}`);
    if (issues.length > 0) {
      throw new Error(
        `${target.node.path}, with its timeout of ${timeoutSeconds} s, cannot be activated:\n${issues.join('\n')}`,
      );
    }

    this.queue = queue;
    this.definition = Stack.of(this).toJsonString({ ...data, target: target.functionArn });
    const { installer } = functions.all;
    new CustomResource(this, 'Resource', {
      serviceToken: installer.functionArn,
      serviceTimeout: installer.timeout,
      resourceType: 'Custom::ParleyActivation',
      properties: {
        Queue: queue,
        Definition: this.definition,
        Revision: getRevision(this),
      } satisfies ActivationProperties,
    });
    this.node.addDependency(grantDispatcherInvoke(target, functions));
  }
}

/**
 * Lets the dispatcher invoke `target`, and disables Lambda's loop detection on it. Uses a resource policy:
 * `grantInvoke` would put the target's ARN in the dispatcher's policy and create a cycle between their stacks.
 */
export function grantDispatcherInvoke(target: Target, functions: Functions): Construct {
  (getTargetFunction(target).node.defaultChild as lambda.CfnFunction).recursiveLoop = lambda.RecursiveLoop.ALLOW;
  const id = `ParleyCourier${functions.node.addr.slice(-8)}`;
  return (
    target.node.tryFindChild(id) ??
    new lambda.CfnPermission(target, id, {
      action: 'lambda:InvokeFunction',
      functionName: target.functionArn,
      principal: functions.all.courier.role?.roleArn as string,
    })
  );
}

/** Returns the function behind `target`. Throws for an imported function, which would silently ignore the settings. */
export function getTargetFunction(target: Target): lambda.Function {
  const targetFunction = target instanceof lambda.Alias ? target.lambda : target;
  if (targetFunction instanceof lambda.Function) return targetFunction;
  throw new Error(
    `${target.node.path} is not a lambda.Function of this app, nor an alias of one. The broker must read its timeout and disable Lambda's loop detection on it, so activate it where it is defined.`,
  );
}
