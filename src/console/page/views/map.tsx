import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { formatCount } from '../../../protocol/admin/format.ts';
import type { CatalogDocument } from '../../../protocol/catalog-document.ts';
import { api } from '../api.ts';
import { Badge, Empty, Loaded, Page } from '../components/layout.tsx';
import { Pager } from '../components/paged.tsx';
import { getQueueAlerts, QueueBadges } from '../components/status.tsx';
import { formatAge, formatNameList, formatNumber } from '../format.ts';
import {
  buildGraph,
  type ContractNode,
  filterServices,
  listServices,
  listUnacceptedContracts,
  type ServiceNode,
  toContractId,
  toServiceId,
} from '../graph.ts';
import { links } from '../links.ts';
import { useLive } from '../live.ts';
import { EdgeLayer } from './edges.tsx';

/** Queue depths are fetched only for the visible services, so a large catalog costs no more than a small one. */
const SERVICES_PER_PAGE = 16;
const MAX_VISIBLE_TYPES = 8;

export function MapView(): VNode {
  const live = useLive('catalog', api.catalog, { intervalMultiplier: 5 });
  const [filter, setFilter] = useState('');
  const tools = (
    <input
      type="search"
      aria-label="Filter by service, queue or contract"
      placeholder="Filter by service, queue or contract"
      onInput={(event) => setFilter(event.currentTarget.value)}
    />
  );
  return (
    <Page title="Services and contracts" tools={tools}>
      <Loaded live={live}>{(catalog) => <ServiceMap catalog={catalog} filter={filter} />}</Loaded>
    </Page>
  );
}

function ServiceMap({ catalog, filter }: { catalog: CatalogDocument; filter: string }): VNode {
  const allServices = useMemo(() => listServices(catalog), [catalog]);
  const matches = useMemo(() => filterServices(allServices, filter), [allServices, filter]);
  const [position, setPosition] = useState({ filter, start: 0 });
  const start = position.filter === filter && position.start < matches.length ? position.start : 0;
  const end = Math.min(start + SERVICES_PER_PAGE, matches.length);
  const graph = useMemo(() => {
    const extraContracts = end === matches.length ? listUnacceptedContracts(allServices, catalog, filter) : [];
    return buildGraph(matches.slice(start, end), extraContracts, catalog);
  }, [matches, start]);

  if (allServices.length === 0) {
    return (
      <Empty>
        There are no services yet. Define some with <code>parley apply catalog.yaml</code>, or host your own with{' '}
        <code>parley local --app app.ts</code>.
      </Empty>
    );
  }
  if (matches.length + graph.contracts.length === 0)
    return <Empty>No service, queue or contract has that in its name.</Empty>;

  const renderServices = (nodes: ServiceNode[]): VNode[] =>
    nodes.map((node) => <Service key={node.name} service={node} />);
  return (
    <>
      <EdgeLayer edges={graph.edges}>
        <section aria-label="Services that only initiate">
          <h2>Initiators</h2>
          {renderServices(graph.initiators)}
        </section>
        <section aria-label="Contracts">
          <h2>Contracts</h2>
          {graph.contracts.map((contract) => (
            <Contract key={contract.name} contract={contract} />
          ))}
        </section>
        <section aria-label="Services that accept contracts">
          <h2>Targets</h2>
          {renderServices(graph.targets)}
        </section>
      </EdgeLayer>
      {graph.edges.some(({ open }) => open) && (
        <p class="muted legend">A dashed line leads to a contract that any service may begin.</p>
      )}
      <Pager
        previous={start > 0 ? () => setPosition({ filter, start: start - SERVICES_PER_PAGE }) : undefined}
        next={end < matches.length ? () => setPosition({ filter, start: end }) : undefined}
      >
        Services {formatNumber(start + 1)} to {formatNumber(end)} of {formatNumber(matches.length)}
      </Pager>
    </>
  );
}

function Service({ service: { name, queues, accepts, peers } }: { service: ServiceNode }): VNode {
  return (
    <article class="card service" data-node={toServiceId(name)} aria-label={name}>
      <h3>{name}</h3>
      {accepts.length > 0 && (
        <p class="visually-hidden">Accepts {formatNameList(accepts.map((contract) => contract.name))}</p>
      )}
      {queues.map((queue) => (
        <QueueDepth key={queue} queue={queue} showsName={queues.length > 1 || queue !== name} />
      ))}
      {peers && <a href={links.peers}>On {peers.join(', ')}</a>}
    </article>
  );
}

function QueueDepth({ queue: name, showsName }: { queue: string; showsName: boolean }): VNode {
  const { value: queue, error } = useLive(name, () => api.queue(name));
  const tone = queue && getQueueAlerts(queue)[0]?.tone;
  return (
    <a class={`depth ${tone ?? ''}`} href={links.queue(name)}>
      <span class={showsName ? 'queue name' : 'visually-hidden'}>{name} </span>
      <strong>{queue ? formatCount(queue.depth) : '…'}</strong>{' '}
      <span class="muted">
        waiting{queue?.oldestSeconds !== undefined && `, oldest ${formatAge(queue.oldestSeconds)}`}
      </span>{' '}
      {queue && <QueueBadges queue={queue} />}
      {error !== undefined && <Badge tone="bad">refresh failed</Badge>}
    </a>
  );
}

const SENDER_ARROWS = { initiator: '→', target: '←', any: '↔' };

function Contract({ contract: { name, types, onlyFrom } }: { contract: ContractNode }): VNode {
  return (
    <article class="card contract" data-node={toContractId(name)} aria-label={name}>
      <h3>{name}</h3>
      <ul>
        {types.slice(0, MAX_VISIBLE_TYPES).map(({ name: type, sentBy }) => (
          <li key={type}>
            <span role="img" aria-label={`sent by ${sentBy === 'any' ? 'either side' : `the ${sentBy}`}`}>
              {SENDER_ARROWS[sentBy]}
            </span>
            {type}
          </li>
        ))}
        {types.length > MAX_VISIBLE_TYPES && (
          <li class="muted">and {formatNumber(types.length - MAX_VISIBLE_TYPES)} more</li>
        )}
      </ul>
      {onlyFrom.length > 0 && <small>Begun by {formatNameList(onlyFrom)}</small>}
    </article>
  );
}
