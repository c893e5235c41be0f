import { runSeeds } from './seeds.ts';

process.once('disconnect', () => process.exit());
const results = await runSeeds(JSON.parse(process.argv[2]));
// Flushes stdout first, since writes to a pipe are asynchronous.
process.stdout.write('', () => process.send?.(results, () => process.disconnect()));
