import type { CatalogDocument, TypeEntry } from '../../protocol/catalog-document.ts';

export interface ServiceNode {
  name: string;
  queues: string[];
  /** The accepted contracts. If `from` is set, only those services may initiate one. */
  accepts: { name: string; from?: string[] }[];
  /** The peers that host the service, if it is remote. */
  peers?: string[];
}

export interface ContractNode {
  name: string;
  types: { name: string; sentBy: TypeEntry['sentBy'] }[];
  /** The only services that may initiate it, on any page of the map. Empty if any service may. */
  onlyFrom: string[];
}

/** An edge between two node ids. `open` means that the contract does not restrict its initiators. */
export interface Edge {
  from: string;
  to: string;
  open?: boolean;
}

export interface Graph {
  initiators: ServiceNode[];
  contracts: ContractNode[];
  targets: ServiceNode[];
  edges: Edge[];
}

export const toServiceId = (name: string): string => `service ${name}`;
export const toContractId = (name: string): string => `contract ${name}`;

const compareNames = new Intl.Collator('en', { numeric: true }).compare;

/** Returns all services sorted by name, including those routed to peers. */
export function listServices({ services = {}, routes = {} }: CatalogDocument): ServiceNode[] {
  const [defined, routed] = [new Map(Object.entries(services)), new Map(Object.entries(routes))];
  return [...new Set([...defined.keys(), ...routed.keys()])].sort(compareNames).map((name) => {
    const service = defined.get(name);
    const accepts = (service?.contracts ?? []).map((entry) => (typeof entry === 'string' ? { name: entry } : entry));
    const queues = service ? [service.queue ?? name, ...accepts.flatMap((contract) => contract.queue ?? [])] : [];
    return { name, accepts, queues: [...new Set(queues)], peers: routed.get(name) ?? undefined };
  });
}

const createNameMatcher = (text: string) => (name: string) => name.toLowerCase().includes(text.trim().toLowerCase());

/** Returns the services with `text` in their own name, or in the name of a queue, contract or allowed initiator. */
export function filterServices(services: ServiceNode[], text: string): ServiceNode[] {
  return services.filter(({ name, queues, accepts }) =>
    [name, ...queues, ...accepts.flatMap((contract) => [contract.name, ...(contract.from ?? [])])].some(
      createNameMatcher(text),
    ),
  );
}

/**
 * Returns the contracts with `text` in their name that no local service accepts, such as those of a peer's services.
 */
export function listUnacceptedContracts(
  services: ServiceNode[],
  { contracts = {} }: CatalogDocument,
  text: string,
): string[] {
  const accepted = new Set(services.flatMap(({ accepts }) => accepts.map(({ name }) => name)));
  return Object.keys(contracts).filter((name) => !accepted.has(name) && createNameMatcher(text)(name));
}

const isTarget = ({ accepts, peers }: ServiceNode): boolean => accepts.length > 0 || peers !== undefined;

/** Builds the graph of `services`, the contracts that they accept, and `extraContracts`. */
export function buildGraph(services: ServiceNode[], extraContracts: string[], catalog: CatalogDocument): Graph {
  const targets = services.filter(isTarget);
  const acceptances = Map.groupBy(
    targets.flatMap((target) => target.accepts.map((contract) => ({ ...contract, target: target.name }))),
    ({ name }) => name,
  );
  const defined = new Map(Object.entries(catalog.contracts ?? {}));

  const edges: Edge[] = [];
  const contracts = [...acceptances.keys(), ...extraContracts].map((name): ContractNode => {
    const accepted = acceptances.get(name) ?? [];
    const to = toContractId(name);
    const allowedInitiators = new Set(accepted.flatMap(({ from }) => from ?? []));
    const isOpen = accepted.some(({ from }) => !from);
    for (const service of services) {
      if (allowedInitiators.has(service.name)) edges.push({ from: toServiceId(service.name), to });
      else if (isOpen && !isTarget(service)) edges.push({ from: toServiceId(service.name), to, open: true });
    }
    for (const { target } of accepted) edges.push({ from: to, to: toServiceId(target) });

    // The DEFAULT contract is the only one that needs no definition.
    const entries = Object.entries(defined.get(name) ?? { DEFAULT: { sentBy: 'any' as const } });
    const types = entries.flatMap(([type, entry]) => (entry ? { name: type, sentBy: entry.sentBy } : []));
    return { name, types, onlyFrom: isOpen ? [] : [...allowedInitiators] };
  });
  return { initiators: services.filter((service) => !isTarget(service)), contracts, targets, edges };
}
