import type { CatalogDocument, ServiceEntry } from '../../protocol/catalog-document.ts';
import { quoteText } from '../../protocol/errors.ts';
import { type BrokerObject, describeObject } from '../server/databases.ts';
import { isSystemObject } from '../server/missing.ts';
import { type TranslatedContracts, translateContracts } from './contracts.ts';
import { translateQueues } from './queues.ts';
import { listRemoteRoutes, translateRoutes } from './routes.ts';
import type { TranslationContext } from './translation-context.ts';

/** Builds one catalog from the objects of every database. */
export function translateToCatalog(context: TranslationContext): CatalogDocument {
  normalizeMemberCase(context, 'contract', 'message type');
  normalizeMemberCase(context, 'service', 'contract');
  const { messageTypes, contracts, findCatalogName: findContractName } = translateContracts(context);
  const { queues, getQueueName } = translateQueues(context);
  const localServices = context.databases.listObjects('service');
  const remotes = listRemoteRoutes(context);
  const getServiceName = context.assignScopedNames('service', [
    ...localServices,
    ...remotes.map(({ service }) => service),
  ]);

  const services = Object.fromEntries(
    localServices.map((service): [string, ServiceEntry] => {
      const accepted = listAcceptedContracts(context, service, findContractName);
      return [
        getServiceName(service),
        { queue: getQueueName(service), ...(accepted.length > 0 && { contracts: accepted }) },
      ];
    }),
  );
  for (const rule of context.databases.listObjects('priority')) addPriorityNote(context, rule);

  const sections = { messageTypes, contracts, queues, services, ...translateRoutes(context, remotes, getServiceName) };
  return Object.fromEntries(Object.entries(sections).filter(([, section]) => Object.keys(section).length > 0));
}

function normalizeMemberCase(
  context: TranslationContext,
  owner: 'contract' | 'service',
  kind: 'message type' | 'contract',
): void {
  for (const object of context.databases.listObjects(owner)) {
    const members = [...object.members];
    object.members = new Map(
      members.map(([name, member]) => [context.resolveNameCase(kind, name, member.location), member]),
    );
  }
}

function listAcceptedContracts(
  context: TranslationContext,
  service: BrokerObject,
  findContractName: TranslatedContracts['findCatalogName'],
): string[] {
  return [...service.members].flatMap(([original, { location }]) => {
    const name = findContractName(original);
    if (name !== undefined) return name;
    if (isSystemObject('contract', original)) {
      const message = `The contract ${quoteText(original)} is SQL Server's own, so it was omitted.`;
      context.findings.addNote(
        location,
        `${message} Define a contract for these events, and send them from your own code.`,
      );
    } else {
      context.reportMissing('contract', original, location, `the ${describeObject(service)} does not accept it`);
    }
    return [];
  });
}

const PRIORITY_CRITERIA = {
  CONTRACT_NAME: 'on the contract',
  LOCAL_SERVICE_NAME: 'with the local service',
  REMOTE_SERVICE_NAME: 'with the remote service',
};

function addPriorityNote({ findings }: TranslationContext, rule: BrokerObject): void {
  const level = rule.options.get('PRIORITY_LEVEL')?.value ?? '5';
  const matches = Object.entries(PRIORITY_CRITERIA).flatMap(([option, phrase]) => {
    const setting = rule.options.get(option);
    return setting ? `${phrase} ${quoteText(setting.value)}` : [];
  });
  findings.addNote(
    rule.location,
    `The ${describeObject(rule)} is not converted, since the initiator chooses a priority. Pass \`priority: ${level}\` ` +
      `when beginning a conversation ${matches.join(' and ') || 'that no other rule matches'}.`,
  );
}
