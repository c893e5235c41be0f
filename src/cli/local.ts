import { Command } from 'commander';
import { CONSOLE_PATH } from '../console/api.ts';
import { limitHeapGrowth } from '../hosts/embedded/heap.ts';
import type { Host } from '../hosts/embedded/host.ts';
import type { BrokerEvent } from '../ports/events.ts';
import { isProblem } from '../protocol/errors.ts';
import { escapeControlCharacters } from '../util/terminal.ts';
import { parseNonBlank, parsePort, parseUrl } from './option-parsers.ts';
import { printError } from './print-error.ts';

export const DEFAULT_PORT = 4022;

export interface LocalOptions {
  port: number;
  data: string;
  name?: string;
  catalog?: string;
  app?: string;
  dynamodb?: string;
}

/** `onReady` runs once the host is serving. */
export function createLocalCommand(onReady?: (host: Host) => Promise<void>): Command {
  return new Command('local')
    .description('run the broker on this machine, on loopback, until it is stopped')
    .option('--port <number>', 'the port to listen on, or 0 for any free one', parsePort, DEFAULT_PORT)
    .option('--data <dir>', 'the data directory', parseNonBlank, '.parley')
    .option('--name <name>', 'the name that identifies this broker to its peers', parseNonBlank)
    .option('--catalog <file>', 'a catalog to apply', parseNonBlank)
    .option('--app <file>', 'a TypeScript or JavaScript file whose services to host and activate', parseNonBlank)
    .option('--dynamodb <url>', 'a DynamoDB engine that is already running, instead of the embedded one', parseUrl)
    .action(async (options: LocalOptions) => {
      const host = await startLocalHost(options);
      limitHeapGrowth();
      const shutDown = installShutdownHandlers(host);
      console.log(`Parley is listening on ${host.url}, with its data in ${escapeControlCharacters(options.data)}`);
      console.log(`Its console is at ${host.url}${CONSOLE_PATH}`);
      await onReady?.(host).catch(shutDown);
    });
}

async function startLocalHost({ name, port, data, dynamodb, ...files }: LocalOptions): Promise<Host> {
  // Imported lazily, so that other commands and `--help` start quickly.
  const { startHost } = await import('../hosts/embedded/host.ts');
  const { readCatalogFile, createFileError } = await import('../catalog/file.ts');
  const catalog = files.catalog ? await readCatalogFile(files.catalog) : undefined;
  const app = files.app ? await (await import('../hosts/embedded/handlers/app-file.ts')).loadApp(files.app) : undefined;
  try {
    return await startHost({ ...app, catalog: catalog?.document, name, port, data, dynamodb, report: printEvent });
  } catch (error) {
    if (!isProblem(error, 'invalid_catalog') || !error.errors) throw error;
    const isFromCatalogFile = (path: string): boolean => !files.app || definesPath(catalog?.document ?? {}, path);
    throw createFileError(
      error.errors,
      ({ path }) => (isFromCatalogFile(path) ? catalog?.locate(path) : files.app) ?? '',
    );
  }
}

function definesPath(document: object, path: string): boolean {
  return Object.entries(document).some(([section, definitions]) =>
    Object.keys(definitions ?? {}).some((name) => `${path}.`.startsWith(`${section}.${name}.`)),
  );
}

/**
 * Closes the host and exits on a signal, or when the embedded database exits. Returns the shutdown function, which
 * takes an optional `failure`.
 */
function installShutdownHandlers(host: Host): (failure?: unknown) => Promise<void> {
  let isStopping = false;
  async function shutDown(failure?: unknown): Promise<void> {
    if (isStopping) return;
    isStopping = true;
    if (failure) printError(failure);
    try {
      await host.close();
    } catch (error) {
      printError(error);
      process.exit(1);
    }
    process.exit(failure ? 1 : 0);
  }
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => shutDown());
  host.engine?.exited.then(() =>
    shutDown('The DynamoDB engine has stopped. Acknowledged writes are preserved. Restart the host.'),
  );
  // On AWS a handler's uncaught exception ends only its own function, so here it must not stop the broker.
  process.on('uncaughtException', (error) =>
    console.error(`uncaught: ${escapeControlCharacters(String(error?.stack ?? error))}`),
  );
  return shutDown;
}

function printEvent({ event, ...details }: BrokerEvent): void {
  if (event !== 'queue_age')
    console.error(escapeControlCharacters(`${new Date().toISOString()} ${event} ${JSON.stringify(details)}`));
}
