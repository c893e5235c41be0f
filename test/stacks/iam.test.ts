// No emulator enforces IAM, so this compares the calls that the functions made during the other tests with their
// policies. Races determine which function makes a call here, so test/infra/least-privilege.test.ts checks for unused
// grants on the broker's own resources.
import { beforeAll, describe, expect, inject, test } from 'vitest';
import { formatPermissions, isAllowedByGrant, listLambdaServiceCalls, readTemplates } from '../infra/policies.ts';
import type { Call } from './recorder.ts';

const { recorderUrl, outputs, templates } = inject('stacks');
const reader = readTemplates(templates);
const functions = reader.listResources('AWS::Lambda::Function');

/** Maps a resource's physical name on the emulator to its reference in a policy. */
const references = new Map(
  Object.values<Record<string, string>>(outputs)
    .flatMap(Object.entries)
    .filter(([key]) => key.startsWith('NameOf'))
    .map(([key, name]) => [name.split('/').at(-1), `<${key.slice('NameOf'.length)}.Arn>`]),
);

const [{ id: apiLogicalId }] = reader
  .listResources('AWS::ApiGatewayV2::Api')
  .filter(({ id }) => id.startsWith('Broker'));
references.set(outputs.Parley.ApiId, `arn:aws:execute-api:us-east-1:000000000000:<${apiLogicalId}>`);

let recordedCalls: Call[];
beforeAll(async () => {
  recordedCalls = await (await fetch(`${recorderUrl}/calls`)).json();
});

function listCalls(fn) {
  const calls = recordedCalls
    .filter(({ caller }) => caller === fn.id)
    // Some cases activate a function that does not exist, and expect that invocation to fail.
    .filter(({ action, name }) => action !== 'lambda:InvokeFunction' || references.has(name))
    .flatMap(({ action, name, arnSuffix }) => {
      const resource = references.get(name) ?? `arn:aws:s3:::${name}`;
      const call = { action, resource: resource + arnSuffix };
      // S3 reports a missing key only to a caller that may list the bucket.
      return action === 's3:GetObject' && references.has(name) ? [call, { action: 's3:ListBucket', resource }] : [call];
    });
  return [...calls, ...listLambdaServiceCalls(reader, fn)];
}

test('every recorded call is from a known function', () => {
  expect(recordedCalls.length).toBeGreaterThan(0);
  expect(recordedCalls.filter(({ caller }) => !functions.some(({ id }) => id === caller))).toEqual([]);
});

describe.each(functions.map((fn) => [fn.id, fn]))('%s', (id, fn) => {
  const grants = reader.listGrants(reader.getRoleId(fn));

  test('was allowed every call that it made', () => {
    expect(
      formatPermissions(listCalls(fn).filter((call) => !grants.some((grant) => isAllowedByGrant(grant, call)))),
    ).toEqual([]);
  });

  if (!id.startsWith('Broker')) return;
  test('used every grant outside the broker, except for Settlement, which is scheduled for 02:00', () => {
    const externalGrants = grants.filter(
      ({ resource }) => !resource.startsWith('<Broker') && !resource.includes('Settlement'),
    );
    const calls = listCalls(fn);
    expect(
      formatPermissions(externalGrants.filter((grant) => !calls.some((call) => isAllowedByGrant(grant, call)))),
    ).toEqual([]);
  });
});
