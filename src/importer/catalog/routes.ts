import type { CatalogDocument } from '../../protocol/catalog-document.ts';
import { quoteText } from '../../protocol/errors.ts';
import { type BrokerObject, describeObject } from '../server/databases.ts';
import { resolveNameConflicts, toSafeName } from './names.ts';
import type { ScopedName, TranslationContext } from './translation-context.ts';

/** A route to a service that the scripts do not define. */
export interface RemoteRoute {
  route: BrokerObject;
  service: ScopedName;
  address: string;
}

/** Returns the routes that need a peer. Ignores a local route, and adds a note for one that cannot be imported. */
export function listRemoteRoutes(context: TranslationContext): RemoteRoute[] {
  const { databases, findings } = context;
  const localServices = new Set(databases.listObjects('service').map(({ name }) => name));
  return databases.listObjects('route').flatMap((route) => {
    const name = route.options.get('SERVICE_NAME')?.value;
    const { value: address = 'LOCAL', location = route.location } = route.options.get('ADDRESS') ?? {};
    const subject = `The ${describeObject(route)}`;

    if (address.toUpperCase() === 'LOCAL') {
      if (name === undefined || localServices.has(name)) return [];
      context.reportMissing('service', name, location, `the ${describeObject(route)} was omitted`);
    } else if (name === undefined) {
      findings.addNote(
        location,
        `${subject} names no service, and a catalog has no catch-all route. List each service at ${quoteText(address)} under \`routes\`.`,
      );
    } else if (localServices.has(name)) {
      findings.addNote(
        location,
        `${subject} to ${quoteText(address)} was omitted, since its service is in this catalog. To keep two brokers, import each side's scripts separately.`,
      );
    } else {
      // With TRANSPORT, the address is the start of the service's name.
      const peerAddress =
        address.toUpperCase() === 'TRANSPORT' ? (/^\w+:\/\/[^/]+/.exec(name)?.[0] ?? address) : address;
      return { route, address: peerAddress, service: { scope: { server: '', database: '' }, schema: 'dbo', name } };
    }
    return [];
  });
}

/** Each address becomes a peer, whose URL only the user can supply. Until then, its messages wait. */
export function translateRoutes(
  { findings }: TranslationContext,
  remotes: RemoteRoute[],
  getServiceName: (service: ScopedName) => string,
): Required<Pick<CatalogDocument, 'peers' | 'routes'>> {
  const addresses = new Set(remotes.map(({ address }) => address.toLowerCase()));
  const peerNames = resolveNameConflicts(
    [...addresses].map((identity) => ({
      identity,
      name: toSafeName(identity.replace(/:\d+\/?$/, '')),
      isUnchanged: false,
    })),
  );

  const routes = new Map<string, Set<string>>();
  for (const { route, service, address } of remotes) {
    const peer = peerNames.get(address.toLowerCase()) ?? address;
    routes.getOrInsertComputed(getServiceName(service), () => new Set()).add(peer);
    findings.addNote(
      route.options.get('ADDRESS')?.location ?? route.location,
      `The address ${quoteText(address)} is not converted. Give the peer ${peer} the \`url\` of the Parley broker that ` +
        `hosts ${getServiceName(service)}; until then, messages for it wait.`,
    );
    for (const [option, message] of Object.entries(UNSUPPORTED_OPTIONS)) {
      const setting = route.options.get(option);
      if (setting) findings.addNote(setting.location, `${option} is not converted. ${message}`);
    }
  }
  return {
    peers: Object.fromEntries([...peerNames.values()].map((name) => [name, {}])),
    routes: Object.fromEntries([...routes].map(([name, peers]) => [name, [...peers]])),
  };
}

const UNSUPPORTED_OPTIONS = {
  BROKER_INSTANCE:
    'A conversation picks any of the peers of its route: to choose one, give its service a name of its own.',
  LIFETIME: 'A route lasts until you retire it.',
  MIRROR_ADDRESS: 'A peer has one URL, and needs no mirror within its Region.',
};
