import * as z from 'zod';
import { type ProblemCode, problemStatus } from '../../protocol/errors.ts';
import { handleSchema, safeNameSchema } from '../../protocol/fields.ts';
import { limits } from '../../protocol/limits.ts';
import { PROBLEM_CONTENT_TYPE, problemDocumentSchema } from '../error-responses.ts';
import { adminRoutes } from './admin-routes.ts';
import { brokerRoutes } from './broker-routes.ts';
import { peerRoutes } from './peer-routes.ts';
import { PATH_PARAMETER, type Route } from './route.ts';
import { shorthandRoutes } from './shorthands.ts';

type Json = Record<string, unknown>;

const HEADER_DESCRIPTIONS = {
  'Idempotency-Key': 'For 7 days, a repeat of the request by this service returns the first response.',
  traceparent: 'W3C Trace Context, carried to the readers of the messages sent. An invalid one is ignored.',
};

const STATUS_DESCRIPTIONS: Record<number, string> = {
  400: 'Malformed',
  403: 'Not allowed',
  404: 'Unknown',
  405: 'Wrong method',
  409: 'Wrong state',
  413: 'Limit exceeded',
  422: 'Contract violation',
  429: 'Not applied; try again',
  500: 'An error in the broker or its storage; it may have applied',
  503: 'It may have applied; try again with the same idempotency key',
};

let cachedDocument: string | undefined;

/** The OpenAPI 3.1 document, as text. It is built on first use, so that no cold start pays for it. */
export function getOpenApiDocument(): string {
  cachedDocument ??= JSON.stringify(buildDocument());
  return cachedDocument;
}

function buildDocument(): Json {
  const paths: Record<string, Json> = {};
  const peerOperations = Object.entries(peerRoutes).map(([name, route]) => [`${name}ForPeer`, route] as const);
  for (const [name, route] of [
    ...[shorthandRoutes, brokerRoutes, adminRoutes].flatMap(Object.entries<Route>),
    ...peerOperations,
  ]) {
    paths[route.path] = { ...paths[route.path], [route.method.toLowerCase()]: buildOperation(name, route) };
  }
  return {
    openapi: '3.1.0',
    info: {
      title: 'Parley',
      version: '1',
      description:
        'Contract-checked, exactly-once, ordered, transactional conversations. On AWS every call is signed with ' +
        'Signature Version 4 for `execute-api`; the embedded host takes unsigned calls on loopback.',
    },
    paths,
    components: { responses: buildProblemResponses() },
  };
}

function buildOperation(name: string, route: Route): Json {
  const problems = Object.keys(STATUS_DESCRIPTIONS).map((status) => [
    status,
    { $ref: `#/components/responses/Problem${status}` },
  ]);
  return {
    operationId: name,
    summary: route.summary,
    tags: [route.path.split('/')[1]],
    parameters: buildParameters(route),
    requestBody: route.request && { required: !route.optionalBody, content: buildJsonContent(route.request) },
    responses: {
      [route.status ?? 200]: { description: 'Done', content: buildJsonContent(route.response ?? z.object({})) },
      ...(route.polls && { 204: { description: 'No message arrived within the wait, or the queue is paused' } }),
      ...Object.fromEntries(problems),
    },
  };
}

function buildParameters(route: Route): Json[] {
  const pathSchemas: Record<string, z.ZodType> = { conversation: handleSchema, sequence: z.int().min(1) };
  return [
    ...Array.from(route.path.matchAll(PATH_PARAMETER), ([, name = '']) => ({
      name,
      in: 'path',
      required: true,
      schema: toJsonSchema(pathSchemas[name] ?? safeNameSchema),
    })),
    ...Object.entries(route.query?.shape ?? {}).map(([name, schema]) => ({
      name,
      in: 'query',
      required: !(schema instanceof z.ZodOptional),
      schema: toJsonSchema(schema),
    })),
    ...(route.headers ?? []).map((name) => ({
      name,
      in: 'header',
      description: HEADER_DESCRIPTIONS[name],
      schema: { type: 'string', ...(name === 'Idempotency-Key' && { minLength: 1, maxLength: limits.nameLength }) },
    })),
  ];
}

function buildProblemResponses(): Json {
  const allCodes = Object.keys(problemStatus) as ProblemCode[];
  const entries = Object.entries(STATUS_DESCRIPTIONS).map(([status, description]) => {
    const codes = allCodes.filter((code) => problemStatus[code] === Number(status));
    const schema = toJsonSchema(
      problemDocumentSchema.extend({ status: z.literal(Number(status)), code: z.enum(codes) }),
    );
    return [`Problem${status}`, { description, content: { [PROBLEM_CONTENT_TYPE]: { schema } } }];
  });
  return Object.fromEntries(entries);
}

function buildJsonContent(schema: z.ZodType): Json {
  return { 'application/json': { schema: toJsonSchema(schema) } };
}

/**
 * Response schemas are converted with `io: 'input'` too, which allows additional properties, so a later release may add
 * fields.
 */
function toJsonSchema(schema: z.ZodType): Json {
  const { $schema: _, ...converted } = z.toJSONSchema(schema, {
    io: 'input',
    unrepresentable: 'any',
    override({ jsonSchema: node }) {
      if (!node.exactJson) return;
      delete node.exactJson;
      delete node.type;
      node.description = 'Any JSON value. Its text is kept byte for byte.';
    },
  });
  return converted;
}
