// Reads resources and IAM grants from synthesized templates. References resolve to text such as `<Queues1A2B.Arn>`,
// also across stacks.
const PSEUDO_PARAMETERS = {
  'AWS::Partition': 'aws',
  'AWS::Region': 'us-east-1',
  'AWS::AccountId': '000000000000',
  'AWS::URLSuffix': 'amazonaws.com',
};

export type TemplateReader = ReturnType<typeof readTemplates>;

export function readTemplates(templates) {
  const outputs = templates.flatMap((template) => Object.entries<any>(template.Outputs ?? {}));
  const resources = templates.flatMap((template) =>
    Object.entries<any>(template.Resources).map(([id, resource]) => ({ id, ...resource })),
  );
  const listResources = (type) => resources.filter(({ Type }) => Type === type);

  function resolveValue(value): string {
    if (typeof value === 'string') return value;
    const [[kind, argument]] = Object.entries<any>(value);
    if (kind === 'Ref') return PSEUDO_PARAMETERS[argument] ?? `<${argument}>`;
    if (kind === 'Fn::GetAtt') return `<${argument.join('.')}>`;
    if (kind === 'Fn::Join') return argument[1].map(resolveValue).join(argument[0]);
    if (kind === 'Fn::Sub') return argument.replace(/\$\{(.+?)\}/g, (_, name) => resolveValue({ Ref: name }));
    if (kind === 'Fn::ImportValue')
      return resolveValue(outputs.find(([, { Export }]) => Export?.Name === argument)?.[1].Value);
    throw new Error(`The intrinsic function ${kind} is not supported.`);
  }

  /** One entry for each action on each resource, from the role's policies and from Lambda permissions that name it. */
  function listGrants(roleId): { action: string; resource: string }[] {
    const { Properties: role } = resources.find(({ id }) => id === roleId);
    if (role.ManagedPolicyArns || role.Policies)
      throw new Error(`${roleId} has managed or inline policies, which are not supported.`);
    const identityGrants = listResources('AWS::IAM::Policy')
      .filter(({ Properties }) => Properties.Roles.some(({ Ref }) => Ref === roleId))
      .flatMap(({ Properties }) => Properties.PolicyDocument.Statement)
      .flatMap(({ Effect, Action, Resource, Condition, ...rest }) => {
        // encryption.test.ts evaluates the conditions of key grants.
        if (Condition && !Condition.StringLike?.['kms:ViaService'])
          throw new Error(`A policy of ${roleId} has a condition other than kms:ViaService.`);
        if (Effect !== 'Allow' || Object.keys(rest).length > 0)
          throw new Error(`A policy of ${roleId} has a statement that is not a plain Allow.`);
        return [Action]
          .flat()
          .flatMap((action) => [Resource].flat().map((resource) => ({ action, resource: resolveValue(resource) })));
      });
    const resourceGrants = listResources('AWS::Lambda::Permission')
      .filter(({ Properties }) => resolveValue(Properties.Principal) === `<${roleId}.Arn>`)
      .map(({ Properties }) => ({ action: Properties.Action, resource: resolveValue(Properties.FunctionName) }));
    return [...identityGrants, ...resourceGrants];
  }

  /** Returns the resource of `type` whose logical id contains `idSubstring`. Throws unless there is exactly one. */
  function getResource(type, idSubstring) {
    const matches = listResources(type).filter(({ id }) => id.includes(idSubstring));
    if (matches.length !== 1)
      throw new Error(`Expected one ${type} whose logical id contains "${idSubstring}", found ${matches.length}.`);
    return matches[0];
  }

  const getRoleId = (fn) => fn.Properties.Role['Fn::GetAtt'][0];
  return { resources, listResources, getResource, resolveValue, listGrants, getRoleId };
}

/** Returns a reader for each stack's own resources, which also resolves imports from the other stacks. */
export function readEachTemplate(templates: Record<string, any>): Record<string, TemplateReader> {
  const exports = Object.values(templates).map(({ Outputs }) => ({ Resources: {}, Outputs }));
  return Object.fromEntries(
    Object.entries(templates).map(([name, template]) => [name, readTemplates([template, ...exports])]),
  );
}

export const getBrokerFunction = (reader: TemplateReader, name: string) =>
  reader.getResource('AWS::Lambda::Function', `Functions${name}Function`);

export const listProperties = (reader: TemplateReader, type: string) =>
  reader.listResources(type).map(({ Properties }) => Properties);

export function listStatements(reader: TemplateReader, roleId: string) {
  return listProperties(reader, 'AWS::IAM::Policy')
    .filter(({ Roles }) => Roles.some(({ Ref }) => Ref === roleId))
    .flatMap(({ PolicyDocument }) => PolicyDocument.Statement);
}

/** As in IAM, `*` matches anything, `/` included, and `?` any one character. */
export function isAllowedByGrant(grant, call) {
  const matchesWildcard = (pattern, value) => {
    const regexSource = pattern
      .replace(/[.+^${}()|[\]\\]/g, '\\$&')
      .replaceAll('*', '.*')
      .replaceAll('?', '.');
    return new RegExp(`^${regexSource}$`, 's').test(value);
  };
  return matchesWildcard(grant.action, call.action) && matchesWildcard(grant.resource, call.resource);
}

const TRANSACTION_ACTIONS = {
  Put: 'PutItem',
  Delete: 'DeleteItem',
  Update: 'UpdateItem',
  ConditionCheck: 'ConditionCheckItem',
};

/** The permissions that one DynamoDB request requires. A transaction requires one for each of its items. */
export function getDynamoPermissions(operation, { TransactItems, RequestItems, TableName, IndexName }) {
  const createPermission = (action, name, arnSuffix = '') => ({ action: `dynamodb:${action}`, name, arnSuffix });
  if (RequestItems) return Object.keys(RequestItems).map((table) => createPermission(operation, table));
  if (!TransactItems) return [createPermission(operation, TableName, IndexName && `/index/${IndexName}`)];
  return TransactItems.flatMap(Object.entries).map(([kind, item]) =>
    createPermission(TRANSACTION_ACTIONS[kind], item.TableName),
  );
}

/** Lambda makes these calls with the function's role, so they do not pass through the function's endpoint. */
export function listLambdaServiceCalls(reader, fn) {
  const logGroupArn = `<${fn.Properties.LoggingConfig.LogGroup.Ref}.Arn>`;
  const sourceArns = reader
    .listResources('AWS::Lambda::EventSourceMapping')
    .filter(({ Properties }) => Properties.FunctionName.Ref === fn.id)
    .map(({ Properties }) => reader.resolveValue(Properties.EventSourceArn));
  const createCalls = (resource, ...actions) => actions.map((action) => ({ action, resource }));
  return [
    ...createCalls(logGroupArn, 'logs:CreateLogStream', 'logs:PutLogEvents'),
    ...sourceArns.flatMap((sourceArn) =>
      sourceArn.endsWith('.StreamArn>')
        ? [
            ...createCalls(sourceArn, 'dynamodb:DescribeStream', 'dynamodb:GetRecords', 'dynamodb:GetShardIterator'),
            ...createCalls('*', 'dynamodb:ListStreams'),
          ]
        : createCalls(sourceArn, 'sqs:ReceiveMessage', 'sqs:DeleteMessage', 'sqs:GetQueueAttributes'),
    ),
  ];
}

/** Formats calls or grants as unique lines of text, with S3 object keys replaced by `*`. */
export const formatPermissions = (permissions) => [
  ...new Set(permissions.map(({ action, resource }) => `${action} ${resource.replace(/>\/(?!index).*/, '>/*')}`)),
];
