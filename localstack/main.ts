import { Command, InvalidArgumentError } from 'commander';
import { runBoxOffice } from '../examples/box-office/run.ts';
import { connect } from '../src/index.ts';
import { deployLocally, installCatalog } from './deploy.ts';
import { type Emulator, findOrStartEmulator } from './emulator.ts';
import { addLocalStacks, STACK_NAME } from './stacks.ts';
import { getEmulatorApiUrl } from './url.ts';

/** Each office keeps about two invocations running. */
const DEFAULT_OFFICE_COUNTS: Record<Emulator['product'], number> = { MiniStack: 20, LocalStack: 4 };

function createIntegerParser(max: number): (text: string) => number {
  return (text) => {
    if (/^[1-9]\d*$/.test(text) && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`Expected an integer from 1 to ${max}.`);
  };
}

const { port, docker, keep, offices } = new Command('npm run localstack --')
  .description(
    'Deploys the stacks to an emulator on this machine, and runs the box office example through API Gateway.',
  )
  .option('--port <number>', "the emulator's port on 127.0.0.1", createIntegerParser(65535), 4566)
  .option('--no-docker', 'start MiniStack even where Docker runs')
  .option('--keep', 'keep serving until Ctrl-C', false)
  .option(
    '--offices <number>',
    'how many offices sell concurrently (default: 20 on MiniStack, 4 on LocalStack)',
    createIntegerParser(1000),
  )
  .parse()
  .opts<{ port: number; docker: boolean; keep: boolean; offices?: number }>();

let emulator: Emulator | undefined;

async function stopAndExit(code: number): Promise<never> {
  await emulator?.stop?.();
  process.exit(code);
}

for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => stopAndExit(130));

try {
  emulator = await findOrStartEmulator(port, { docker });
  console.log(`Deploying to ${emulator.description}, at ${emulator.endpoint}`);
  const { built, outputs } = await deployLocally(emulator.endpoint, addLocalStacks);
  const url = getEmulatorApiUrl(emulator.endpoint, outputs[STACK_NAME]);
  const connection = connect({ url });
  await installCatalog(connection.admin, built.broker.catalog.document, outputs);
  console.log(`Parley is at ${url}\n`);

  const officeCount = offices ?? DEFAULT_OFFICE_COUNTS[emulator.product];
  await runBoxOffice(connection, { offices: officeCount, seats: 5 * officeCount });

  if (keep && emulator.stop) {
    console.log(`\nStill serving at ${url}. Ctrl-C stops it.`);
    console.log(`To list its queues: npx parley queues --url ${url}`);
    setInterval(() => {}, 2 ** 30);
  } else {
    if (emulator.stop) console.log(`\nStopping ${emulator.description}. With --keep it keeps serving.`);
    await stopAndExit(0);
  }
} catch (error) {
  console.error((error as Error).message);
  await stopAndExit(1);
}
