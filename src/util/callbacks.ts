/** Wraps a user's callback so that an exception or a rejected promise is logged and does not reach the caller. */
export function guardCallback<Arguments extends unknown[]>(
  name: string,
  callback: (...args: Arguments) => unknown,
): (...args: Arguments) => void {
  const logError = (error: unknown): void => console.error('%s', `The ${name} callback failed:`, error);
  return (...args) => void Promise.try(callback, ...args).catch(logError);
}
