import { App, Stack } from 'aws-cdk-lib';
import { expect, test } from 'vitest';
import { Broker } from '../../infra/index.ts';
import { getOpenApiDocument } from '../../src/http/routes/openapi.ts';
import { disableTemplateValidation } from '../infra/template-validation.ts';
import { API_KINDS, describeStatefulResources, listOperations } from './describe-interfaces.ts';
import type { ReleasedInterfaces } from './fixture-types.ts';
import { readFixtureJson } from './read-fixture.ts';

disableTemplateValidation();

const released = readFixtureJson<ReleasedInterfaces>('interfaces.json');

test('every released OpenAPI operation keeps its method, path and operationId', () => {
  const current = new Set(listOperations(getOpenApiDocument()));
  expect(released.operations).toContain('POST /queues/{queue}/commit commit');
  expect(released.operations.filter((operation) => !current.has(operation))).toEqual([]);
});

test.each(API_KINDS)('a deployment with api: %s replaces no stateful resource of the release', (api) => {
  const resources = released.resources[api] ?? {};
  expect(Object.keys(resources)).toHaveLength(8);
  expect(describeStatefulResources({ App, Stack }, Broker, api)).toMatchObject(resources);
});
