import { createRequire } from 'node:module';
import { dirname } from 'node:path';

/** Resolved by package name, since this file runs both from the sources and from dist/. */
export const packageRoot = dirname(createRequire(import.meta.url).resolve('parley-broker/package.json'));
