// Runs the slow files, and repeats those that `npm test` shortens: the memory store's files on the real database, and
// the simulation with all its seeds.
import { buildConfig, memoryStoreFiles, SLOW_FILES } from './projects.ts';

const include = [`test/${SLOW_FILES}`, 'test/simulation/**/*.test.ts', ...memoryStoreFiles];

export default buildConfig([{ name: 'thorough', include, provide: { isThorough: true } }]);
