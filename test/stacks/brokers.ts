import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'parley-broker';
import { inject } from 'vitest';
import { getEmulatorApiUrl } from '../../localstack/url.ts';
import { createUrlSigner } from '../../src/http/auth/sigv4.ts';
import { toMs } from '../../src/protocol/duration.ts';
import type { BrokerAccess, Deployment } from '../../test-support/driver/deployment.ts';
import { getClientConfig } from './account.ts';
import { createRequestLimiter, limitMethods } from './request-limiter.ts';

const stacks = inject('stacks');
const { name, outputs, url, endpoint, maxRequestCount = Infinity } = stacks;

export const clientConfig = getClientConfig(stacks);
export const fixtureOutputs = outputs[`${name}Fixtures`];
export const activationTargets = { push: fixtureOutputs.PushName, pull: fixtureOutputs.PullName };

function connectToBroker(brokerUrl: string, peerName: string): BrokerAccess {
  const { region, credentials } = clientConfig;
  const { api, admin } = connect({ url: brokerUrl, region, credentials });
  const limitRequest = createRequestLimiter(maxRequestCount);
  return {
    api: limitMethods(api, limitRequest),
    admin: limitMethods(admin, limitRequest),
    peerName,
    url: brokerUrl,
    sign: createUrlSigner(new URL(brokerUrl), { region, credentials }),
    limitRequest,
  };
}

/** Connects to one of the additional brokers that only `npm run test:stacks` deploys. */
export function connectToPeer(stackName: string): BrokerAccess {
  return connectToBroker(getEmulatorApiUrl(endpoint, outputs[stackName]), stackName);
}

export const parley = connectToBroker(url, name);
export const east = outputs.East && connectToPeer('East');

/** Makes the two each other's peer. An emulator's URLs are known only after the deploy. */
export async function registerPeers(a: BrokerAccess = east, b: BrokerAccess = parley): Promise<void> {
  await a.admin.applyCatalog({ peers: { [b.peerName]: { url: b.url } } });
  await b.admin.applyCatalog({ peers: { [a.peerName]: { url: a.url } } });
}

export function createRealTimeDeployment(initiatorBroker: BrokerAccess, targetBroker: BrokerAccess): Deployment {
  // A pull target calls one broker, so each broker that hosts such cases has its own.
  const pull = outputs[targetBroker.peerName]?.[`${targetBroker.peerName}PullName`] ?? activationTargets.pull;
  return {
    initiatorBroker,
    targetBroker,
    activationTargets: { ...activationTargets, pull },
    now: Date.now,
    advanceTime: (duration) => sleep(toMs(duration)),
    close: async () => {},
  };
}
