import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { AcceptanceEntry, QueueEntry } from '../protocol/catalog-document.ts';
import type { Duration } from '../protocol/duration.ts';
import { ParleyError } from '../protocol/errors.ts';
import type { BodyFormat, Role } from './catalog.ts';

export type JsonSchema = { readonly [keyword: string]: unknown };

/** The text of an XSD, alone or with the path that a `schemaLocation` resolves to. */
export type XsdSource = string | { readonly path: string; readonly text: string };

/** With neither `body` nor `format`, a type has no body. */
export interface ShapeSpec {
  /** A Standard Schema that converts to JSON Schema (zod, for one), or plain JSON Schema. */
  readonly body?: StandardSchemaV1 | JsonSchema;
  readonly format?: BodyFormat;
  /** The text of an XSD, or several XSDs that refer to each other, for the `xml` format. */
  readonly xsd?: string | readonly XsdSource[];
  /** With `format: 'xml'` and no `xsd`: accepts any number of top-level elements, and text. */
  readonly fragment?: boolean;
}

export interface TypeSpec<Reply = string> extends ShapeSpec {
  readonly sentBy: Role | 'any';
  /** The types that reply to this one. */
  readonly replies?: readonly Reply[];
  readonly replyWithin?: Duration;
  readonly expiresAfter?: Duration;
  /** Set by `messageType()`. */
  readonly shared?: true;
}

export type TypeSpecs = { readonly [type: string]: TypeSpec };

export interface ContractDefinition<Name extends string = string, Types extends TypeSpecs = TypeSpecs> {
  readonly kind: 'parley.contract';
  readonly name: Name;
  readonly types: Types;
}

/** A contract, optionally with the services that may begin it and the queue for its messages. */
export type AcceptanceSpec =
  | ContractDefinition
  | {
      readonly contract: ContractDefinition;
      readonly from?: readonly (string | { readonly name: string })[];
      readonly queue?: QueueSpec;
    };

/** A queue's name, or its name and options. */
export type QueueSpec = string | ({ readonly name: string } & QueueEntry);

/** Queue options here are those of the service's own queue. */
export interface ServiceOptions<Accepts, Initiates> extends QueueEntry {
  readonly accepts?: readonly Accepts[];
  readonly initiates?: readonly Initiates[];
  /** Default: the service's name. */
  readonly queue?: string;
}

export interface ServiceDefinition<
  Name extends string = string,
  Accepts extends ContractDefinition = ContractDefinition,
  Initiates extends ContractDefinition = ContractDefinition,
> {
  readonly kind: 'parley.service';
  readonly name: Name;
  /** The name of the service's default queue. */
  readonly queue: string;
  /** Every queue that it reads, its own first, with the options given for it. */
  readonly queues: readonly ({ readonly name: string } & QueueEntry)[];
  readonly accepts: readonly Accepts[];
  readonly initiates: readonly Initiates[];
  /** `accepts` in the form of the catalog document. */
  readonly acceptances: readonly AcceptanceEntry[];
}

export type AcceptedContract<A> = A extends ContractDefinition
  ? A
  : A extends { contract: infer C extends ContractDefinition }
    ? C
    : never;

/** The names of the types that `Side` may send. Given several contracts, those of any of them. */
export type SentBy<C extends ContractDefinition, Side extends Role> = C extends unknown
  ? {
      [T in keyof C['types'] & string]: C['types'][T]['sentBy'] & (Side | 'any') extends never ? never : T;
    }[keyof C['types'] & string]
  : never;

/** The spec of the type named `T`, for `BodyInput`, `BodyOutput` and `RepliesTo`. */
export type TypeSpecByName<C extends ContractDefinition, T> = C extends unknown
  ? C['types'][T & keyof C['types']]
  : never;

/** The body that a sender passes. It is `undefined` for a type with no body. */
export type BodyInput<Spec> = Spec extends { body: infer S extends StandardSchemaV1 }
  ? StandardSchemaV1.InferInput<S>
  : PlainBody<Spec, undefined>;

/**
 * The body that a handler receives, after the schema's defaults and transforms. It is `null` for a type with no body.
 */
export type BodyOutput<Spec> = Spec extends { body: infer S extends StandardSchemaV1 }
  ? StandardSchemaV1.InferOutput<S>
  : PlainBody<Spec, null>;

type PlainBody<Spec, None> = Spec extends { format: 'binary' }
  ? Uint8Array
  : Spec extends { format: 'text' | 'xml' } | { xsd: unknown }
    ? string
    : Spec extends { format: 'json' } | { body: object }
      ? unknown
      : TypeSpec extends Spec
        ? unknown
        : None;

export type RepliesTo<Spec> = Spec extends { replies: readonly (infer Reply extends string)[] } ? Reply : never;

// These guards test `kind`, since an application and its host may each load a copy of the library.
export function isContract(value: unknown): value is ContractDefinition {
  return (value as ContractDefinition | null | undefined)?.kind === 'parley.contract';
}

export function isService(value: unknown): value is ServiceDefinition {
  return (value as ServiceDefinition | null | undefined)?.kind === 'parley.service';
}

export function isStandardSchema(value: unknown): value is StandardSchemaV1 {
  return (value as StandardSchemaV1 | null | undefined)?.['~standard'] !== undefined;
}

export function getBodyFormat(spec: ShapeSpec): BodyFormat {
  return spec.format ?? (spec.xsd !== undefined ? 'xml' : spec.body !== undefined ? 'json' : 'empty');
}

export function createCatalogError(path: string, message: string): ParleyError {
  return new ParleyError('invalid_catalog', `${path}: ${message}`, { errors: [{ path, message }] });
}
