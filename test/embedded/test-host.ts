import { onTestFinished } from 'vitest';
import { type Host, type HostOptions, startHost } from '../../src/testing.ts';

/** Starts an embedded host that is closed when the current test ends. */
export async function startTestHost(options?: HostOptions): Promise<Host> {
  const host = await startHost(options);
  onTestFinished(() => host.close());
  return host;
}
