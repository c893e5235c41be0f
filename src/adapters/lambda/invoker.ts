import type { Invoker } from '../../ports/invoker.ts';
import { quoteText } from '../../protocol/errors.ts';
import { type ClientConfig, createLazyLoader, shortCallOptions } from '../aws-sdk/clients.ts';
import { createHttpOptions } from '../aws-sdk/http-options.ts';
import { toStartError, toTargetOutcome } from './invoke-errors.ts';

/** The pattern of Invoke's `FunctionName` in Lambda's API model, with the documented 64 characters for the name. */
const FUNCTION_NAME =
  /^(arn:(aws[a-zA-Z-]*)?:lambda:)?((eusc-)?[a-z]{2}(-gov|-iso[a-z]?)?-[a-z]+-\d:)?(\d{12}:)?(function:)?[\w.-]{1,64}(:(\$LATEST(\.PUBLISHED)?|[\w-]+))?$/;

/** Shorter than any invocation's timeout, so that a failure to connect is not reported as a timeout of the target. */
const CONNECTION_TIMEOUT_MS = 5000;

export function createLambdaInvoker(dispatcherName: string | undefined, config: ClientConfig = {}): Invoker {
  const loadClients = createLazyLoader(async () => {
    const { LambdaClient, InvokeCommand } = await import('@aws-sdk/client-lambda');
    const requestHandler = { ...createHttpOptions(), connectionTimeout: CONNECTION_TIMEOUT_MS };
    return {
      InvokeCommand,
      readers: new LambdaClient({ requestHandler: shortCallOptions, ...config }),
      // A retry could run two concurrent invocations of the target under one lock.
      targets: new LambdaClient({ requestHandler, ...config, maxAttempts: 1 }),
    };
  });

  return {
    async validateTarget(target) {
      if (FUNCTION_NAME.test(target)) return undefined;
      return `${quoteText(target)} is not a Lambda function's name or ARN, such as "orders" or "arn:aws:lambda:eu-west-1:123456789012:function:orders".`;
    },

    async startReader(start) {
      if (!dispatcherName) throw new Error('PARLEY_COURIER is not set, so this process cannot start readers.');
      const { readers, InvokeCommand } = await loadClients();
      const command = new InvokeCommand({
        FunctionName: dispatcherName,
        InvocationType: 'Event',
        Payload: JSON.stringify(start),
      });
      await readers.send(command).catch((error: unknown) => {
        throw toStartError(error);
      });
    },

    async invokeTarget(target, event, timeoutMs) {
      const { targets, InvokeCommand } = await loadClients();
      const abortSignal = AbortSignal.timeout(Math.ceil(timeoutMs));
      try {
        const response = await targets.send(new InvokeCommand({ FunctionName: target, Payload: event }), {
          abortSignal,
        });
        const text = response.Payload?.transformToString() ?? '';
        return response.FunctionError ? { crashed: formatFunctionError(text) } : { response: text };
      } catch (error) {
        return abortSignal.aborted ? { crashed: `No response in ${timeoutMs / 1000} s` } : toTargetOutcome(error);
      }
    },
  };
}

/** AWS's runtimes return `{errorType, errorMessage}`, but a custom runtime can return any payload. */
function formatFunctionError(payload: string): string {
  try {
    const { errorType = 'Error', errorMessage = payload } = JSON.parse(payload);
    return `${errorType}: ${errorMessage}`;
  } catch {
    return payload || 'The function failed and gave no reason';
  }
}
