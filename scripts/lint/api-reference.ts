import { readFileSync } from 'node:fs';
import { adminRoutes } from '../../src/http/routes/admin-routes.ts';
import { brokerRoutes } from '../../src/http/routes/broker-routes.ts';
import { shorthandRoutes } from '../../src/http/routes/shorthands.ts';
import { problemStatus } from '../../src/protocol/errors.ts';

const PAGE = 'docs/api.md';

/** Checks that the API reference lists every route and every error code. */
export function findProblems(): string[] {
  const codeSpans = readFileSync(PAGE, 'utf8').matchAll(/`([^`?\n]+)[^`\n]*`/g);
  const documented = new Set(codeSpans.map(([, text]) => text));
  const routes = [shorthandRoutes, brokerRoutes, adminRoutes].flatMap((table) => Object.values(table));
  const expected = new Set([...routes.map(({ method, path }) => `${method} ${path}`), ...Object.keys(problemStatus)]);
  return Array.from(expected.difference(documented), (name) => `${PAGE} does not list ${name}.`);
}
