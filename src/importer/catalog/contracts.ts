import type { CatalogDocument, TypeEntry } from '../../protocol/catalog-document.ts';
import { formatLocation } from '../findings.ts';
import { type BrokerObject, describeObject, serializeDefinition } from '../server/databases.ts';
import { translateMessageTypes } from './message-types.ts';
import { BUILT_IN_NAME } from './names.ts';
import type { TranslationContext } from './translation-context.ts';

export interface TranslatedContracts extends Required<Pick<CatalogDocument, 'messageTypes' | 'contracts'>> {
  /** Returns the catalog's name for a contract, or `undefined` if the scripts do not define it. */
  findCatalogName(original: string): string | undefined;
}

/** Both ends of a dialog define its types and its contract, so those of one name are merged across databases. */
export function translateContracts(context: TranslationContext): TranslatedContracts {
  const contracts = new Map<string, BrokerObject>();
  for (const contract of [...context.databases.listObjects('contract'), ...listBuiltInContracts(context)]) {
    const firstDefinition = contracts.getOrInsert(contract.name, contract);
    if (firstDefinition === contract || serializeDefinition(firstDefinition) === serializeDefinition(contract))
      continue;
    context.findings.addError(
      contract.location,
      `The ${describeObject(contract)} is defined differently at ${formatLocation(firstDefinition.location)}. Make them agree, or import the databases separately.`,
    );
  }

  const types = translateMessageTypes(context, contracts.values());
  const getTypeName = context.assignLabelNames('message type', types.keys());
  const getContractName = context.assignLabelNames('contract', contracts.keys());
  for (const [name, { location }] of types) context.locationsByPath.set(`messageTypes.${getTypeName(name)}`, location);
  for (const [name, { location }] of contracts)
    context.locationsByPath.set(`contracts.${getContractName(name)}`, location);

  const toTypeEntries = ({ members }: BrokerObject): [string, TypeEntry][] =>
    [...members].map(([type, { value }]) => [
      getTypeName(type),
      { sentBy: value.toLowerCase() as TypeEntry['sentBy'] },
    ]);
  return {
    messageTypes: Object.fromEntries([...types].map(([name, { shape }]) => [getTypeName(name), shape])),
    contracts: Object.fromEntries(
      [...contracts].map(([name, contract]) => [getContractName(name), Object.fromEntries(toTypeEntries(contract))]),
    ),
    findCatalogName: (original) => (contracts.has(original) ? getContractName(original) : undefined),
  };
}

/** Every database has the DEFAULT contract. It is added to the catalog only if a service accepts it. */
function listBuiltInContracts({ databases }: TranslationContext): BrokerObject[] {
  const service = databases.listObjects('service').find(({ members }) => members.has(BUILT_IN_NAME));
  if (!service) return [];
  const members = new Map([[BUILT_IN_NAME, { value: 'ANY', location: service.location }]]);
  return [{ ...service, kind: 'contract', name: BUILT_IN_NAME, options: new Map(), members }];
}
