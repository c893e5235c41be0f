import type { AttributeValue } from '@aws-sdk/client-dynamodb';
import { Pool } from 'undici';
import type { Row } from './items.ts';
import type { CommandSender } from './store.ts';
import { attributes } from './tables.ts';

const TIMEOUT_MS = 30_000;

/** Engines do not verify the signature, but some namespace their tables by its access key and Region. */
const REQUEST_HEADERS = {
  'content-type': 'application/x-amz-json-1.0',
  'x-amz-date': '20270101T000000Z',
  authorization: `AWS4-HMAC-SHA256 Credential=local/20270101/us-east-1/dynamodb/aws4_request, SignedHeaders=host, Signature=${'0'.repeat(64)}`,
};

interface EngineResponse {
  Item?: Row;
  Items?: Row[];
  Responses?: Record<string, Row[]>;
  __type?: string;
  message?: string;
  Message?: string;
}

/**
 * Sends the store's commands to an engine on this machine as plain JSON. With no network in between, the SDK's signing
 * and marshalling would take most of the host's time.
 */
export function createDynamoHttpClient(url: string): CommandSender & { close(): Promise<void> } {
  const { origin, pathname: path } = new URL(url);
  const pool = new Pool(origin, { headersTimeout: TIMEOUT_MS, bodyTimeout: TIMEOUT_MS });

  async function send(command: { input: object }): Promise<EngineResponse> {
    const target = `DynamoDB_20120810.${command.constructor.name.replace(/Command$/, '')}`;
    const request = { path, method: 'POST', headers: { ...REQUEST_HEADERS, 'x-amz-target': target } };
    const body = JSON.stringify(encodeBinaryValues(command.input));
    let status: number | undefined;
    try {
      const response = await pool.request({ ...request, body });
      const output = (await response.body.json()) as EngineResponse;
      status = response.statusCode;
      if (status === 200) return decodeBinaryValues(output);
      const { __type: type = 'UnknownError', message = output.Message, ...details } = output;
      throw Object.assign(new Error(message), details, { name: type.slice(type.indexOf('#') + 1) });
    } catch (error) {
      // `toStoreError` expects the SDK's error shape.
      throw Object.assign(error as Error, { $metadata: { httpStatusCode: status } });
    }
  }
  return { send: send as CommandSender['send'], close: () => pool.destroy() };
}

function encodeBinaryValues(value: unknown): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if (value instanceof Uint8Array) return Buffer.from(value.buffer, value.byteOffset, value.length).toString('base64');
  if (Array.isArray(value)) return value.map(encodeBinaryValues);
  const copy: Record<string, unknown> = { ...value };
  for (const key in copy) if (typeof copy[key] === 'object') copy[key] = encodeBinaryValues(copy[key]);
  return copy;
}

/** The store reads only its own items, which have one binary attribute. */
function decodeBinaryValues(output: EngineResponse): EngineResponse {
  const rows = output.Items ?? (output.Item ? [output.Item] : Object.values(output.Responses ?? {}).flat());
  for (const row of rows) {
    const compressed = row[attributes.compressed] as AttributeValue.BMember | undefined;
    if (compressed) compressed.B = Buffer.from(String(compressed.B), 'base64');
  }
  return output;
}
