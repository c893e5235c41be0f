/** The fields of Parley's package.json that a new project's is derived from. */
export interface ParleyManifest {
  name: string;
  version: string;
  files: string[];
  scripts?: object;
  engines: object;
  dependencies: Record<string, string>;
  devDependencies: Record<string, string>;
}

const DEV_DEPENDENCIES = ['@types/node', 'aws-cdk-lib', 'constructs', 'esbuild', 'tsx', 'typescript', 'vitest'];

/** Builds a new project's package.json, with the dependency versions that Parley is tested with. */
export function buildProjectManifest(directoryName: string, parleyManifest: ParleyManifest, tarball: string): object {
  const versions = { ...parleyManifest.dependencies, ...parleyManifest.devDependencies };
  const name = directoryName
    .toLowerCase()
    .match(/[a-z0-9]+/g)
    ?.join('-');
  return {
    name: name && name !== parleyManifest.name ? name : 'bank',
    private: true,
    type: 'module',
    engines: parleyManifest.engines,
    scripts: {
      start: 'parley local --app src/app.ts',
      teller: 'tsx src/teller.ts',
      test: 'vitest run --testTimeout 30000',
      typecheck: 'tsc',
      synth: 'tsx stack.ts',
      deploy: 'npx aws-cdk@2 deploy',
    },
    // Always the tarball: Parley is not published, so a registry package with its name could be anyone's.
    dependencies: { [parleyManifest.name]: `file:${tarball}`, zod: versions.zod },
    devDependencies: Object.fromEntries(DEV_DEPENDENCIES.map((dependency) => [dependency, versions[dependency]])),
  };
}
