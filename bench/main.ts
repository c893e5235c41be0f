import { resolve } from 'node:path';
import { Argument, Command, InvalidArgumentError } from 'commander';
import { areBaselinesInstalled, baselineModules } from './baselines.ts';
import { measureDuration } from './machine/timing.ts';
import { collectTables, getRunMetadata, type SectionRun } from './report/results.ts';
import { saveResults } from './report/save.ts';
import { formatFigure, formatMarkdownTable } from './report/tables.ts';
import { getTargetRows } from './report/targets.ts';
import { sections } from './sections/all.ts';
import type { BenchmarkOptions, Section, Tables } from './sections/section.ts';
import { interfaceNames } from './workloads/parley.ts';
import { workloads } from './workloads/workloads.ts';

function parsePositiveNumber(text: string): number {
  if (Number(text) > 0) return Number(text);
  throw new InvalidArgumentError('Expected a number greater than 0.');
}

function buildListOption(allowedNames: string[]): [string, (text: string) => string[]] {
  const parse = (text: string): string[] => {
    if (text.split(',').every((name) => allowedNames.includes(name))) return text.split(',');
    throw new InvalidArgumentError(`Expected a comma-separated list of: ${allowedNames.join(', ')}.`);
  };
  return [`a comma-separated list of: ${allowedNames.join(', ')}`, parse];
}

const command = new Command('npm run bench --')
  .description('With no option, saves the results to bench/results.json and regenerates the tables and the chart.')
  .addArgument(
    new Argument('[sections...]', 'default: all; "report" runs none').choices([...Object.keys(sections), 'report']),
  )
  .option('--workload <names>', ...buildListOption([...workloads, 'sparse']))
  .option('--interface <names>', ...buildListOption([...interfaceNames, 'outbox', ...Object.keys(baselineModules)]))
  .option('--batch <sizes>', 'the maximum number of messages in one send or receive', (text) =>
    text.split(',').map(parsePositiveNumber),
  )
  .option('--seconds <n>', 'how long each case is timed', parsePositiveNumber)
  .option('--groups <n>', 'the number of groups', parsePositiveNumber)
  .option('--readers <n>', 'the number of readers on each queue', parsePositiveNumber)
  .option('--quick', 'run at a small scale, as a smoke test')
  .option('--detail', 'print what the meter counted, by function, call and record')
  .option('--profile <directory>', "write each process's CPU profile to this directory")
  .parse();

async function runSection(name: string, options: BenchmarkOptions): Promise<SectionRun> {
  const metadata = getRunMetadata();
  const tables: Tables = {};
  const { seconds } = await measureDuration(async () => {
    for await (const [table, row] of (sections[name] as Section)(options)) {
      tables[table] = [...(tables[table] ?? []), row];
      if (process.stderr.isTTY) console.error(`  ${table}: ${Object.values(row).map(formatFigure).join('  ')}`);
    }
  });
  for (const [table, rows] of Object.entries(tables)) console.log(`\n${table}\n${formatMarkdownTable(rows)}`);
  return { ...metadata, seconds, tables };
}

const options = command.opts<BenchmarkOptions & { profile?: string }>();
const shouldSave = Object.keys(options).length === 0;
if (options.profile) process.env.BENCH_PROFILES = resolve(options.profile);
if (!areBaselinesInstalled())
  console.error('pg-boss and Restate are skipped. bench/baselines/install.sh installs them.');

for (const name of command.args.length > 0 ? command.args : Object.keys(sections)) {
  if (name === 'report') continue;
  try {
    const sectionRun = await runSection(name, options);
    if (shouldSave) await saveResults({ [name]: sectionRun });
  } catch (error) {
    console.error(`\nThe section ${name} failed, and its saved results are unchanged.`, error);
    process.exitCode = 1;
  }
}
if (shouldSave) console.log(`\ntargets\n${formatMarkdownTable(getTargetRows(collectTables(await saveResults({}))))}`);
