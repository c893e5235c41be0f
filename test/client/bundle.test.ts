import { createRequire } from 'node:module';
import { join } from 'node:path';
import { build } from 'esbuild';
import { expect, test } from 'vitest';
import { deposit, teller } from '../../examples/hello/hello.ts';
import { startCounterKit } from '../../test-support/counter-fixture.ts';
import { createTempDirectory } from '../../test-support/temp-directory.ts';

test('the main entry bundles as CommonJS, without the broker’s dependencies, and runs', async () => {
  const outfile = join(createTempDirectory(), 'hello.cjs');
  const { metafile, warnings } = await build({
    stdin: { contents: "export * from './examples/hello/hello.ts'; export * from './src/index.ts'", resolveDir: '.' },
    outfile,
    bundle: true,
    platform: 'node',
    format: 'cjs',
    metafile: true,
    logLevel: 'silent',
  });
  const brokerOnlyModules =
    /node_modules\/(ajv|@hyperjump|libxml2-wasm|hono|yaml|croner|@aws-sdk\/client-dynamodb)\/|src\/(ports|core|broker|adapters)\//;
  expect(Object.keys(metafile.inputs).filter((path) => brokerOnlyModules.test(path))).toEqual([]);
  expect(warnings).toEqual([]);

  const bundled = createRequire(import.meta.url)(outfile);
  const kit = await startCounterKit(bundled.handler);
  await kit.admin.applyCatalog(bundled.catalogOf([teller]));
  const credentials = { accessKeyId: 'local', secretAccessKey: 'local' };
  expect(await deposit(bundled.connect({ url: kit.url, credentials }), 'ada', 5)).toBe(5);
});
