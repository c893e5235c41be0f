import { expect, test, vi } from 'vitest';
import { directSettings, functionConfigs } from '../../bench/model/functions.ts';
import { FUNCTION_SETTINGS } from '../../infra/functions/settings.ts';
import { environmentVariables } from '../../src/hosts/aws/settings.ts';

const createdSettings = vi.hoisted(() => []);
vi.mock('../../src/broker/broker.ts', () => ({
  createBroker({ store, blobs, invoker, scheduleEvent, now, report, ...settings }) {
    createdSettings.push(
      Object.fromEntries(Object.entries(settings).filter(([, value]) => typeof value !== 'function')),
    );
    return { api: {}, admin: {} };
  },
}));

function setEnvironment(name, hasDispatcherName) {
  for (const part of ['conversations', 'queues', 'catalog', 'bucket', 'clockQueue'])
    vi.stubEnv(environmentVariables[part], part);
  vi.stubEnv(environmentVariables.courier, hasDispatcherName ? 'courier' : undefined);
  vi.stubEnv('AWS_LAMBDA_FUNCTION_NAME', name);
  vi.stubEnv('AWS_ENDPOINT_URL', 'http://127.0.0.1:1');
  vi.stubEnv('AWS_EC2_METADATA_DISABLED', 'true');
}

test.each(Object.entries(functionConfigs))('the model configures %s as it is deployed', async (name, modelled) => {
  const { hasDispatcherName, memorySize } = FUNCTION_SETTINGS[name];
  setEnvironment(name, hasDispatcherName);
  await import(`../../functions/${name}.ts`);
  expect(createdSettings.pop()).toEqual(modelled.settings);
  expect(modelled.megabytes).toBe(memorySize);
});

test('the model configures a direct client as the library does', async () => {
  setEnvironment('client', true);
  (await import('../../src/direct.ts')).connect();
  expect(createdSettings.pop()).toEqual(directSettings);
});
