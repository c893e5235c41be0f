// A proxy between the deployed functions and the emulator. Each function's endpoint ends in its own name, so the proxy
// can attribute each call, and the functions run exactly as they are shipped.
import { getDynamoPermissions } from '../infra/policies.ts';
import { getInvokeResource } from './iam-proxy.ts';
import { startStreamingProxy } from './streaming-proxy.ts';

/** `name` is a table, bucket, queue, function or API; `arnSuffix` is what follows it in an ARN. */
export interface Call {
  caller: string;
  action: string;
  name: string;
  arnSuffix: string;
}

const OBJECT_ACTIONS = { GET: 'GetObject', PUT: 'PutObject', DELETE: 'DeleteObject' };

/** The permissions that one request requires. An unrecognized request yields an action that no policy has. */
function getRequiredPermissions({ method, headers }, path, body): Omit<Call, 'caller'>[] {
  const service = /Credential=[^/]*\/\d+\/[^/]+\/([^/]+)\//.exec(headers.authorization ?? '')?.[1];
  const operation = headers['x-amz-target']?.split('.')[1];
  const createPermission = (action, name, arnSuffix = '') => ({ action: `${service}:${action}`, name, arnSuffix });
  const [, bucket, ...segments] = path.split('?')[0].split('/').map(decodeURIComponent);

  if (service === 'dynamodb') return getDynamoPermissions(operation, JSON.parse(body));
  if (service === 'execute-api') {
    const { apiId, arnSuffix } = getInvokeResource(method, path);
    return [createPermission('Invoke', apiId, arnSuffix)];
  }
  // `sqs:SendMessage` is also the action of SendMessageBatch.
  if (service === 'sqs')
    return [createPermission(operation.replace(/Batch$/, ''), JSON.parse(body).QueueUrl.split('/').at(-1))];
  if (service === 's3' && segments.join(''))
    return [createPermission(OBJECT_ACTIONS[method], bucket, `/${segments.join('/')}`)];
  if (service === 'lambda' && segments[2] === 'invocations')
    return [createPermission('InvokeFunction', segments[1].split(':').at(-1))];
  return [createPermission(`${method} ${path}`, '')];
}

export function startRecorder(emulatorUrl: string) {
  const calls = new Map<string, Call>();
  return startStreamingProxy(emulatorUrl, ({ incoming, body, outgoing, forward }) => {
    if (incoming.url === '/calls') return outgoing.end(JSON.stringify([...calls.values()]));
    const [, caller, upstreamPath] = /^\/([^/?]+)\/?(.*)$/s.exec(incoming.url as string) as string[];
    const path = `/${upstreamPath}`;
    for (const permission of getRequiredPermissions(incoming, path, body)) {
      calls.set(JSON.stringify([caller, permission]), { caller, ...permission });
    }
    forward(path);
  });
}
