import { Ajv2020 } from 'ajv/dist/2020.js';
import { expect, test } from 'vitest';
import { adminRoutes } from '../../src/http/routes/admin-routes.ts';
import { brokerRoutes } from '../../src/http/routes/broker-routes.ts';
import { getOpenApiDocument } from '../../src/http/routes/openapi.ts';
import { shorthandRoutes } from '../../src/http/routes/shorthands.ts';
import { problemStatus } from '../../src/protocol/errors.ts';

const document = JSON.parse(getOpenApiDocument());
const routes = [shorthandRoutes, brokerRoutes, adminRoutes].flatMap(Object.values);
const getOperation = (route) => document.paths[route.path][route.method.toLowerCase()];

test('a body is described as any JSON value, and unknown fields as rejected', () => {
  const { schema } = getOperation(shorthandRoutes.send).requestBody.content['application/json'];
  const validate = new Ajv2020().compile(schema);
  for (const body of [{ seats: 4 }, [1], 'text', 7, null]) expect(validate({ messages: [{ body }] })).toBe(true);
  expect(validate({ messages: [{ bdy: 1 }] })).toBe(false);
});

test('exactly the routes that carry bodies or state are marked to keep their text', () => {
  for (const route of routes) {
    expect(JSON.stringify(getOperation(route)).includes('byte for byte'), route.path).toBe(route.exactJson === true);
  }
});

test('every reference and every problem code is in the document', () => {
  for (const [, path] of getOpenApiDocument().matchAll(/"\$ref":"#\/([^"]*)"/g)) {
    expect(
      path.split('/').reduce((node, key) => node?.[key], document),
      path,
    ).toBeDefined();
  }
  for (const [code, status] of Object.entries(problemStatus)) {
    expect(JSON.stringify(document.components.responses[`Problem${status}`])).toContain(`"${code}"`);
  }
});
