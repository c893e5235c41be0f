// Random CDK apps: a catalog that a new broker accepts, and where each queue's activation is declared.
import * as fc from 'fast-check';
import { type DeclaredActivation, STACK_NAMES, type StackDeclaration, type StackName } from './account.ts';

export const SERVICE_NAMES = ['Stock', 'Billing', 'Mail'];
/** Always declared, so an activation on them is valid whichever catalog is deployed. */
export const QUEUE_NAMES = ['orders', 'reports'];

export interface App {
  catalog: Record<string, Record<string, any>>;
  activations: (DeclaredActivation & { stack: StackName })[];
}

const createOptionalArbitrary = <T>(arbitrary: fc.Arbitrary<T>) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const schema = fc.constantFrom({ type: 'number' }, { type: 'integer' });

const serviceChoice = fc.record({
  location: fc.constantFrom('local', 'local', 'absent', 'retired', 'routed', 'routedAndRetired'),
  peer: fc.constantFrom('east', 'west'),
  queue: createOptionalArbitrary(fc.constantFrom('orders', 'spare')),
  maxAttempts: createOptionalArbitrary(fc.integer({ min: 1, max: 3 })),
  acceptsExtra: fc.boolean(),
  from: createOptionalArbitrary(fc.constantFrom(...SERVICE_NAMES)),
});

const activationChoice = fc.record({
  location: fc.constantFrom('none', 'catalog', ...STACK_NAMES),
  constructId: fc.constantFrom('Handler', 'Renamed'),
  definition: fc.record(
    { target: fc.constantFrom('blue', 'green'), maxReaders: fc.integer({ min: 1, max: 2 }) },
    { noNullPrototype: true },
  ),
});

export const appArbitrary: fc.Arbitrary<App> = fc
  .record({
    services: fc.tuple(...SERVICE_NAMES.map(() => serviceChoice)),
    activations: fc.tuple(...QUEUE_NAMES.map(() => activationChoice)),
    extraContract: fc.constantFrom('declared', 'absent', 'retired'),
    sharedType: fc.oneof(
      fc.constantFrom(undefined, null),
      schema.map((value) => ({ schema: value })),
    ),
    noteSchema: createOptionalArbitrary(schema),
    hasReply: fc.boolean(),
    unusedPeer: fc.constantFrom(undefined, null, {}, { drain: true }),
    retiresSpareQueue: fc.boolean(),
    shards: createOptionalArbitrary(fc.constantFrom(2, 8)),
    dueShards: createOptionalArbitrary(fc.constantFrom(4, 16)),
  })
  .map((choice) => {
    const catalog: App['catalog'] = {
      dueShards: choice.dueShards,
      messageTypes: { Amount: choice.sharedType },
      contracts: {
        Main: {
          Amount: { sentBy: 'any', replies: choice.hasReply ? ['Done'] : undefined },
          Done: choice.hasReply ? { sentBy: 'target' } : undefined,
          Note: { sentBy: 'any', schema: choice.noteSchema },
        },
        Extra: { declared: { Amount: { sentBy: 'any' } }, retired: null }[choice.extraContract],
      },
      queues: { orders: { shards: choice.shards }, reports: {}, spare: choice.retiresSpareQueue ? null : undefined },
      services: { Caller: {} },
      peers: { west: choice.unusedPeer },
      routes: {},
    };
    const isDefined = (name?: string) => /local|routed/.test(choice.services[SERVICE_NAMES.indexOf(name)]?.location);
    for (const [index, { location, peer, queue, maxAttempts, acceptsExtra, from }] of choice.services.entries()) {
      const name = SERVICE_NAMES[index];
      if (/retired/i.test(location)) catalog.services[name] = null;
      if (location.startsWith('routed')) [catalog.routes[name], catalog.peers[peer]] = [[peer], {}];
      if (location !== 'local') continue;
      const main = isDefined(from) ? { name: 'Main', from: [...new Set(['Caller', from])] } : 'Main';
      catalog.services[name] = { queue, contracts: acceptsExtra && catalog.contracts.Extra ? [main, 'Extra'] : [main] };
      if (queue === 'spare') catalog.queues.spare = {};
      if (!queue && maxAttempts) catalog.queues[name] = { maxAttempts };
    }
    const activations = choice.activations.flatMap(({ location, ...activation }, index) => {
      const queue = QUEUE_NAMES[index];
      if (location === 'catalog') catalog.queues[queue].activation = activation.definition;
      return location === 'none' || location === 'catalog' ? [] : [{ ...activation, queue, stack: location }];
    });
    return JSON.parse(JSON.stringify({ catalog, activations }));
  });

export function getStackDeclaration(app: App, stack: StackName): StackDeclaration {
  return {
    catalog: stack === 'Broker' ? app.catalog : undefined,
    activations: app.activations.filter((activation) => activation.stack === stack),
  };
}
