import { globSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';

/** From the bottom up. A directory imports only from itself and from earlier rows, so those in one row are independent. */
const LAYERS = [
  ['src/util'],
  ['src/protocol'],
  ['src/catalog'],
  ['src/ports'],
  ['src/core'],
  ['src/consumer'],
  ...[
    'transaction',
    'runtime',
    'delivery',
    'queries',
    'activation',
    'hooks',
    'routing',
    'recovery',
    'scheduler',
    'operations',
    'admin',
    'deploy',
    'restore',
    'broker.ts',
  ].map((name) => [`src/broker/${name}`]),
  ['src/http'],
  ['src/adapters'],
  ['src/client'],
  ['src/console', 'src/importer', 'src/scaffold'],
  ['src/hosts/aws', 'src/hosts/embedded'],
  ['src/cli', 'src/index.ts', 'src/direct.ts', 'src/testing.ts'],
  ['functions', 'infra'],
  ['examples', 'template'],
  ['localstack'],
  ['test-support'],
  ['bench'],
  ['test', 'scripts'],
];

const RELATIVE_IMPORT = /\b(?:from|import)\s*\(?'(\.{1,2}\/[^']+)'/g;

/** The most specific entry of `LAYERS` that contains `path`. */
function findLayer(path: string): { directory: string; rank: number } | undefined {
  return LAYERS.flatMap((row, rank) => row.map((directory) => ({ directory, rank })))
    .filter(({ directory }) => path === directory || path.startsWith(`${directory}/`))
    .sort((a, b) => b.directory.length - a.directory.length)[0];
}

function findFileProblems(path: string): string[] {
  const layer = findLayer(path);
  if (!layer) return [`${path} is in no layer. Add its directory to LAYERS in scripts/lint/layers.ts.`];
  const imports = readFileSync(path, 'utf8').matchAll(RELATIVE_IMPORT);
  return Array.from(imports, ([, specifier = '']) => posix.join(posix.dirname(path), specifier)).flatMap((target) => {
    const targetLayer = findLayer(target);
    if (!targetLayer || targetLayer.directory === layer.directory || targetLayer.rank < layer.rank) return [];
    return `${path} imports ${target}, but ${targetLayer.directory} is not beneath ${layer.directory}.`;
  });
}

/** Checks the direction of every relative import, type imports included. Biome checks for cycles between files. */
export function findProblems(): string[] {
  const paths = globSync('*/**/*.{ts,tsx}', { exclude: ['**/node_modules', 'dist', 'cdk.out'] });
  return paths.flatMap((path) => findFileProblems(path.replaceAll('\\', '/')));
}
