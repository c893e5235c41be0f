// Bundles the console's page into dist/console, from where the host and `parley console` serve it.
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';

buildSync({
  absWorkingDir: fileURLToPath(new URL('../src/console/page', import.meta.url)),
  entryPoints: { main: 'main.tsx', index: 'index.html', icon: 'icon.svg' },
  outdir: '../../../dist/console',
  loader: { '.html': 'copy', '.svg': 'copy' },
  bundle: true,
  minify: true,
  format: 'esm',
  target: ['chrome123', 'firefox121', 'safari17.5'],
  banner: { js: '/*! Includes Preact, by Jason Miller, under the MIT licence. */' },
  logLevel: 'warning',
});
