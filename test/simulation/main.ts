import { InvalidArgumentError, Option, program } from 'commander';
import { DURATION_HELP, toMs } from '../../src/protocol/duration.ts';
import { launchSimulation } from './launch.ts';

function parsePositiveInteger(text: string): number {
  if (!/^[1-9]\d{0,14}$/.test(text)) throw new InvalidArgumentError('Expected a positive integer.');
  return Number(text);
}

function parseDurationMs(text: string): number {
  if (!(toMs(text) > 0)) throw new InvalidArgumentError(`Expected a positive duration: ${DURATION_HELP}.`);
  return toMs(text);
}

const options = program
  .name('npm run simulate --')
  .option('--seeds <n>', 'how many seeds to run (default: 1000, or with --for, no limit)', parsePositiveInteger)
  .option('--from <seed>', 'the first seed', parsePositiveInteger, 1)
  .option('--for <duration>', 'stop after this long, such as 60s', parseDurationMs)
  .option('--processes <n>', 'how many processes share the seeds', parsePositiveInteger, 2)
  .option('--failures <n>', 'stop a process after this many failures', parsePositiveInteger, 5)
  .option('--routed', 'run three brokers with routes between them, instead of one')
  .addOption(new Option('--library', "run the library's callers and workers against one broker").conflicts('routed'))
  .addOption(
    new Option('--throttling', 'run the deployed broker while AWS throttles it').conflicts(['routed', 'library']),
  )
  .option('--replay <seed>', 'run one seed and print everything that happens in it', parsePositiveInteger)
  .parse()
  .opts();

const scenario = (['routed', 'library', 'throttling'] as const).find((name) => options[name]) ?? 'single';
const startedAt = Date.now();
const from = options.replay ?? options.from;
const count = options.replay ? 1 : (options.seeds ?? (options.for ? Number.MAX_SAFE_INTEGER : 1000));
const { seedCount, counts, failures } = await launchSimulation({
  seeds: { from, to: from + count },
  stopAt: startedAt + (options.for ?? Number.MAX_SAFE_INTEGER),
  processCount: Math.min(options.processes, count),
  maxFailures: options.failures,
  scenario,
  trace: options.replay !== undefined,
});

const countLabels = Object.entries(counts).map(([name, occurrences]) => `${name} ${occurrences.toLocaleString('en')}`);
if (countLabels.length > 0) console.log(`In the runs that passed: ${countLabels.sort().join(', ')}`);
for (const { seed, error } of failures) console.log(`Seed ${seed} failed: ${error}`);
if (failures.length > 0)
  console.log(
    `Replay one with: npm run simulate --${scenario === 'single' ? '' : ` --${scenario}`} --replay ${failures[0].seed}`,
  );
const seconds = ((Date.now() - startedAt) / 1000).toFixed(1);
console.log(`${seedCount.toLocaleString('en')} seeds from ${from} in ${seconds} s, ${failures.length} failed.`);
process.exitCode = failures.length > 0 || seedCount === 0 ? 1 : 0;
