import type { FunctionName } from './assets.ts';

export interface FunctionSettings {
  readonly timeoutSeconds: number;
  /** In MB. Lambda allocates CPU in proportion to it. */
  readonly memorySize: number;
  /** Whether the function's environment names the dispatcher (`courier`), which it may then invoke. */
  readonly hasDispatcherName: boolean;
}

/**
 * Plain data, so that it can be read without loading CDK. API Gateway times out after 29 s. The dispatcher needs little
 * CPU, since it mostly waits for its target.
 */
export const FUNCTION_SETTINGS: Record<FunctionName, FunctionSettings> = {
  send: { timeoutSeconds: 29, memorySize: 1024, hasDispatcherName: true },
  receive: { timeoutSeconds: 29, memorySize: 1024, hasDispatcherName: true },
  admin: { timeoutSeconds: 29, memorySize: 1024, hasDispatcherName: false },
  activate: { timeoutSeconds: 30, memorySize: 512, hasDispatcherName: true },
  clock: { timeoutSeconds: 2 * 60, memorySize: 1024, hasDispatcherName: true },
  courier: { timeoutSeconds: 15 * 60, memorySize: 512, hasDispatcherName: false },
  installer: { timeoutSeconds: 5 * 60, memorySize: 1024, hasDispatcherName: false },
};
