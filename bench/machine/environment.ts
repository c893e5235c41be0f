import { createConnection } from '../../src/client/connection.ts';
import { connect as connectDirect } from '../../src/direct.ts';
import { connect } from '../../src/index.ts';
import { sleep } from '../../src/util/sleep.ts';
import { createChildProcessRunner, type Remote } from '../child-process.ts';
import type { BenchmarkEnvironment, InterfaceName } from '../workloads/parley.ts';
import * as ownHost from './host.ts';
import { withTempDirectory } from './timing.ts';

export interface LocalEnvironment extends BenchmarkEnvironment {
  url: string;
  host: Remote<Omit<typeof ownHost, 'host'>>;
}

/** Runs `use` against a new file-backed embedded host, in a child process unless `interfaceName` is `embedded`. */
export function withEmbeddedHost<T>(
  interfaceName: InterfaceName,
  use: (environment: LocalEnvironment) => Promise<T>,
): Promise<T> {
  async function runOnHost(host: LocalEnvironment['host'], dataDirectory: string): Promise<T> {
    const url = await host.startEmbeddedHost(dataDirectory, { hasOwnProcess: interfaceName !== 'embedded' });
    const observer = interfaceName === 'embedded' ? createConnection(ownHost.host) : connect({ url });
    const connection = interfaceName === 'direct' ? connectDirect({ url }) : observer;
    const environment = { url, host, observer, sleep, connect: () => connection, activate: host.activateService };
    return use(environment).finally(host.stopEmbeddedHost);
  }
  return withTempDirectory((dataDirectory) =>
    interfaceName === 'embedded'
      ? runOnHost(ownHost as never, dataDirectory)
      : createChildProcessRunner<typeof ownHost>('machine/host.ts')((host) => runOnHost(host, dataDirectory)),
  );
}
