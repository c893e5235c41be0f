import { type APIGatewayProxyResult, handle, type LambdaEvent } from '@hono/aws-lambda';
import { createBroker } from '../../broker/broker.ts';
import { createApp } from '../../http/server/server.ts';
import { createAwsPorts } from './ports.ts';

/** A response body of this size fits in Lambda's result even if JSON escaping doubles it. */
const MAX_TEXT_RESPONSE_BYTES = 2_900_000;

/** One part of the HTTP API, as the Lambda function behind an HTTP API or a REST API. */
export function createGatewayHandler(part: 'send' | 'receive' | 'admin'): (event: LambdaEvent) => Promise<unknown> {
  const ports = createAwsPorts();
  const broker = createBroker(ports);
  const handleEvent = handle(createApp({ broker, parts: [part], report: ports.report }));
  // Hono builds a URL from `domainName`, which no route reads. An emulator can send an invalid host name, such as
  // "id.execute-api.127.0.0.1".
  return async (event) =>
    encodeLargeResponse(
      await handleEvent({ ...event, requestContext: { ...event.requestContext, domainName: 'parley' } } as LambdaEvent),
    );
}

/**
 * Lambda returns at most 6 MiB of JSON, in which the response body is a string. Escaping can double a body that is full
 * of quotes, and it could then never be received. Base64 adds only a third.
 */
function encodeLargeResponse(result: APIGatewayProxyResult): APIGatewayProxyResult {
  if (result.isBase64Encoded || Buffer.byteLength(result.body) <= MAX_TEXT_RESPONSE_BYTES) return result;
  return { ...result, body: Buffer.from(result.body).toString('base64'), isBase64Encoded: true };
}
