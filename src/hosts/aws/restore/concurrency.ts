// A reserved concurrency of 0 throttles every new invocation of a function. Running invocations continue.
import {
  DeleteFunctionConcurrencyCommand,
  GetFunctionConcurrencyCommand,
  type LambdaClient,
  PutFunctionConcurrencyCommand,
} from '@aws-sdk/client-lambda';

import type { RestoreCheckpoint } from '../../../core/records/admin-types.ts';

type ReservedConcurrency = RestoreCheckpoint['concurrency'];

export async function getConcurrency(lambda: LambdaClient, functionNames: string[]): Promise<ReservedConcurrency> {
  const concurrency: ReservedConcurrency = {};
  for (const FunctionName of functionNames) {
    const output = await lambda.send(new GetFunctionConcurrencyCommand({ FunctionName }));
    concurrency[FunctionName] = output.ReservedConcurrentExecutions ?? null;
  }
  return concurrency;
}

export async function setConcurrency(lambda: LambdaClient, concurrency: ReservedConcurrency): Promise<void> {
  for (const [FunctionName, count] of Object.entries(concurrency)) {
    if (count === null) await lambda.send(new DeleteFunctionConcurrencyCommand({ FunctionName }));
    else await lambda.send(new PutFunctionConcurrencyCommand({ FunctionName, ReservedConcurrentExecutions: count }));
  }
}

export function stopFunctions(lambda: LambdaClient, functionNames: string[]): Promise<void> {
  return setConcurrency(lambda, Object.fromEntries(functionNames.map((name) => [name, 0])));
}

export async function listRunnableFunctions(lambda: LambdaClient, functionNames: string[]): Promise<string[]> {
  const concurrency = await getConcurrency(lambda, functionNames);
  return functionNames.filter((name) => concurrency[name] !== 0);
}
