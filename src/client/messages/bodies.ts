import type { Role } from '../../catalog/catalog.ts';
import {
  type ContractDefinition,
  getBodyFormat,
  isStandardSchema,
  type ServiceDefinition,
  type TypeSpec,
} from '../../catalog/definitions.ts';
import { formatSuggestion, ParleyError, quoteText } from '../../protocol/errors.ts';
import type { JsonText } from '../../protocol/fields.ts';
import type { Message } from '../../protocol/responses.ts';
import { isSystemMessageType } from '../../protocol/system-messages.ts';
import { toJson } from './json.ts';
import { getSchemaOutput, runSchema, type SchemaResult } from './schema.ts';
import type { Received } from './types.ts';

/** A contract, and the side of it that a service is on. */
export interface ContractRole {
  contract: ContractDefinition;
  side: Role;
}

export function listContractRoles(service: ServiceDefinition, contractName?: string): ContractRole[] {
  return [
    ...service.accepts.map((contract): ContractRole => ({ contract, side: 'target' })),
    ...service.initiates.map((contract): ContractRole => ({ contract, side: 'initiator' })),
  ].filter(({ contract }) => contractName === undefined || contract.name === contractName);
}

export function findTypeSpec({ types }: ContractDefinition, type: string): TypeSpec | undefined {
  return Object.hasOwn(types, type) ? types[type] : undefined;
}

/**
 * The definitions of `type` that one of `roles` may send. There are several only if the conversation's contract is
 * unknown.
 */
export function getSendableSpecs(roles: readonly ContractRole[], type: string): TypeSpec[] {
  const specs: TypeSpec[] = [];
  for (const { contract, side } of roles) {
    const spec = findTypeSpec(contract, type);
    if (spec?.sentBy === side || spec?.sentBy === 'any') specs.push(spec);
  }
  if (specs.length > 0) return specs;

  const declaringRole = roles.find(({ contract }) => findTypeSpec(contract, type));
  if (declaringRole) {
    throw new ParleyError(
      'wrong_sender',
      `The ${declaringRole.side} of ${quoteText(declaringRole.contract.name)} may not send ${quoteText(type)}.`,
    );
  }
  const typeNames = roles.flatMap(({ contract }) => Object.keys(contract.types));
  const name = String(type);
  throw new ParleyError(
    'unknown_type',
    `The contract has no message type ${quoteText(name)}.${formatSuggestion(name, typeNames)}`,
  );
}

export function encodeBody(specs: readonly TypeSpec[], type: string, body: unknown): JsonText | undefined {
  if (body === undefined) return undefined;
  if (body instanceof Uint8Array && specs.some((spec) => getBodyFormat(spec) === 'binary')) {
    return `"${Buffer.from(body.buffer, body.byteOffset, body.byteLength).toString('base64')}"`;
  }
  return toJson(body, `The body of ${quoteText(type)}`);
}

/** Runs the Standard Schema on the JSON that the receiver will parse, so that a refinement fails at the sender. */
export async function validateBody(
  specs: readonly TypeSpec[],
  type: string,
  text: JsonText | undefined,
): Promise<void> {
  let result: SchemaResult = { value: undefined };
  for (const { body: schema } of specs) {
    if (!isStandardSchema(schema)) return;
    result = await runSchema(schema, JSON.parse(text ?? 'null'));
    if (!result.issues) return;
  }
  getSchemaOutput(result, `The body of ${quoteText(type)}`);
}

export async function decodeMessage(message: Message, contract: ContractDefinition | undefined): Promise<Received> {
  const { type, body: raw } = message;
  const value: unknown = JSON.parse(raw);
  if (isSystemMessageType(type)) return { raw, ...message, body: value };

  const spec = contract && findTypeSpec(contract, type);
  if (!spec) {
    throw new ParleyError(
      'unknown_type',
      `This release of ${message.service} does not know ${quoteText(type)} in ${quoteText(message.contract)}. ` +
        'Add it to the definitions and deploy again.',
    );
  }
  const body =
    getBodyFormat(spec) === 'binary'
      ? Buffer.from(value as string, 'base64')
      : getSchemaOutput(await runSchema(spec.body, value), `The body of ${quoteText(type)}`);
  return { raw, ...message, body };
}
