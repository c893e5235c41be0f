// Deletion failures that occur on AWS but not on MiniStack, simulated by a loopback server.
import { expect, test, vi } from 'vitest';
import { createLocalConfig, startScriptedServer } from '../adapters/scripted-server.ts';
import { deleteResources } from './cleanup.ts';

const NAME = 'ParleyTest0123abcd';
const BUCKET = 'parleytest0123abcd-bodies';

const skipWait = async () => {};

const toXml = (fields: Record<string, unknown>): string =>
  Object.entries(fields)
    .map(([name, value]) => `<${name}>${value}</${name}>`)
    .join('');

/** One stack, whose deletion fails while its bucket holds a version. S3 lists two versions at a time. */
async function startAccount(versionIds: Set<string>) {
  let status: string | undefined = 'CREATE_COMPLETE';
  const versionCountsAtDeletion: number[] = [];
  function respondAsCloudFormation(action: string): string {
    if (action === 'DeleteStack') {
      versionCountsAtDeletion.push(versionIds.size);
      status = versionIds.size > 0 ? 'DELETE_FAILED' : undefined;
    }
    const stack = status ? toXml({ member: toXml({ StackName: NAME, StackStatus: status }) }) : '';
    const member = toXml({ ResourceType: 'AWS::S3::Bucket', ResourceStatus: status, PhysicalResourceId: BUCKET });
    const result = toXml({ Stacks: stack, StackSummaries: stack, StackResourceSummaries: toXml({ member }) });
    return toXml({ [`${action}Response`]: toXml({ [`${action}Result`]: result }) });
  }
  const { url } = await startScriptedServer((response, body, request) => {
    if (request.headers['x-amz-target']) return response.end('{}');
    const action = new URLSearchParams(body).get('Action');
    if (action) return response.end(respondAsCloudFormation(action));
    for (const [, id] of body.matchAll(/<VersionId>(\w+)</g)) versionIds.delete(id);
    const page = [...versionIds].slice(0, 2).map((VersionId) => {
      const element = VersionId.startsWith('marker') ? 'DeleteMarker' : 'Version';
      return toXml({ [element]: toXml({ Key: 'body', VersionId }) });
    });
    response.end(toXml({ Result: page.join('') }));
  });
  return { config: createLocalConfig(url) as never, versionCountsAtDeletion };
}

test('a bucket is emptied only after it has failed the deletion of its stack, which is then repeated', async () => {
  const { config, versionCountsAtDeletion } = await startAccount(new Set(['v1', 'marker1', 'v2', 'v3', 'marker2']));
  expect((await deleteResources(NAME, config, skipWait)).remaining).toEqual([]);
  expect(versionCountsAtDeletion).toEqual([5, 0]);
});

test('a log group that late logs recreate is deleted again', async () => {
  const logGroups = new Set([`/aws/lambda/${NAME}-Handler`]);
  let deletionCount = 0;
  const { url } = await startScriptedServer((response, body, { headers }) => {
    const target = String(headers['x-amz-target'] ?? '');
    if (target.endsWith('DeleteLogGroup')) {
      deletionCount++;
      logGroups.delete(JSON.parse(body).logGroupName);
    }
    if (target)
      return response.end(JSON.stringify({ logGroups: [...logGroups].map((logGroupName) => ({ logGroupName })) }));
    const action = new URLSearchParams(body).get('Action') ?? 'ListBuckets';
    response.end(toXml({ [`${action}Response`]: toXml({ [`${action}Result`]: toXml({ NextMarker: '' }) }) }));
  });
  const wait = vi.fn().mockImplementationOnce(async () => logGroups.add(`/aws/lambda/${NAME}-Handler`));

  expect((await deleteResources(NAME, createLocalConfig(url) as never, wait)).remaining).toEqual([]);
  expect([deletionCount, logGroups.size]).toEqual([2, 0]);
});

test('with expired credentials, the remaining resources are reported as unknown', async () => {
  const error = toXml({ Error: toXml({ Code: 'ExpiredToken', Message: 'The token has expired' }) });
  const { url } = await startScriptedServer((response, _, { headers }) =>
    response.writeHead(403).end(headers['x-amz-target'] ? '{}' : toXml({ ErrorResponse: error })),
  );
  expect(await deleteResources(NAME, createLocalConfig(url) as never, skipWait)).toEqual({
    remaining: undefined,
    errors: expect.arrayContaining(['listing: The token has expired']),
  });
});
