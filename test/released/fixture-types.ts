import type { AttributeValue, CreateTableCommandInput } from '@aws-sdk/client-dynamodb';

export interface EndpointName {
  service: string;
  conversation: string;
  group: string;
}

export interface ConversationEndpoints {
  initiator: EndpointName;
  target: EndpointName;
}

/** The contents of `manifest.json`: the generated identifiers that tests need to address the captured data. */
export interface Manifest {
  commit: string;
  format: number;
  /** The fake clock's time at the snapshot, in epoch ms. */
  capturedAt: number;
  /** The keys of the release's `Records` interface. */
  recordKinds: string[];
  /** The broker's routing epoch. */
  epoch: number;
  /** By scenario name. */
  conversations: Record<string, ConversationEndpoints>;
  /** By scenario name: the tokens of locks that are held at the snapshot. */
  locks: Record<string, string>;
  /** By scenario name: conversation ids in the peer protocol. */
  wireIds: Record<string, string>;
}

/** One line of `rows.jsonl`, in DynamoDB's JSON wire format (binary values are base64). */
export interface StoredRow {
  table: string;
  item: Record<string, { S?: string; N?: string; B?: string }>;
}

export type DynamoItem = Record<string, AttributeValue>;
export type TableSchema = CreateTableCommandInput;

export interface RecordedRequest {
  method: string;
  path: string;
  headers: Record<string, string>;
  /** The exact text. */
  body: string;
}

export interface RecordedResponse {
  status: number;
  contentType: string | null;
  /** The exact text. */
  body: string;
}

export interface HttpExchange {
  request: RecordedRequest;
  response: RecordedResponse;
}

/** The contents of `receipts.json`: requests whose idempotency records are among the rows. */
export interface IdempotentRequests {
  http: Record<string, HttpExchange>;
  /** `BrokerApi.transact` calls, whose property order and user writes HTTP cannot express. */
  direct: Record<string, { service: string; request: any; options: any; response: unknown }>;
}

/** One element of `peer-protocol.json`: a step of `peer-steps.ts`, its result and the HTTP calls that it caused. */
export interface RecordedPeerStep {
  name: string;
  result?: unknown;
  exchanges: HttpExchange[];
}

/** The contents of `interfaces.json`. */
export interface ReleasedInterfaces {
  operations: string[];
  /** By API kind, then by logical id. */
  resources: Record<string, Record<string, unknown>>;
}
