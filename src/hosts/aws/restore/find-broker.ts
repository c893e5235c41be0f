import {
  type CloudFormationClient,
  DescribeStacksCommand,
  paginateListStackResources,
} from '@aws-sdk/client-cloudformation';
import { GetFunctionConfigurationCommand, type LambdaClient } from '@aws-sdk/client-lambda';
import { quoteText } from '../../../protocol/errors.ts';
import { type AwsSettings, readAwsSettings } from '../settings.ts';
import { STOPPED_FUNCTIONS } from './names.ts';

export interface DeployedBroker {
  settings: AwsSettings;
  functionNames: string[];
  /** The longest timeout among the functions. */
  timeoutMs: number;
}

/** CDK derives a logical id from the construct path `<broker>/Functions/<name>/Function`, and appends a hash. */
const FUNCTION_ID = new RegExp(`^(.*)Functions(?:${STOPPED_FUNCTIONS.join('|')})Function[0-9A-F]{8}$`);

/** `brokerId` is the prefix of the broker's logical ids. It is required if the stack has several brokers. */
export async function findBroker(
  { cloudFormation, lambda }: { cloudFormation: CloudFormationClient; lambda: LambdaClient },
  stackName: string,
  brokerId: string | undefined,
): Promise<DeployedBroker> {
  await checkStack(cloudFormation, stackName);
  const functionsByBroker = new Map<string, string[]>();
  for await (const page of paginateListStackResources({ client: cloudFormation }, { StackName: stackName })) {
    for (const { ResourceType, LogicalResourceId = '', PhysicalResourceId } of page.StackResourceSummaries ?? []) {
      const id = FUNCTION_ID.exec(LogicalResourceId)?.[1];
      if (id === undefined || ResourceType !== 'AWS::Lambda::Function' || !PhysicalResourceId) continue;
      functionsByBroker.getOrInsert(id, []).push(PhysicalResourceId);
    }
  }
  const brokerIds = [...functionsByBroker.keys()].filter(
    (id) => functionsByBroker.get(id)?.length === STOPPED_FUNCTIONS.length,
  );
  if (brokerIds.length === 0) {
    throw new Error(
      `The stack ${quoteText(stackName)} has no broker. Set --stack to the stack with the Broker construct.`,
    );
  }
  const [selectedId, ...otherIds] = brokerIds.filter((id) => brokerId === undefined || id === brokerId);
  if (selectedId === undefined || otherIds.length > 0) {
    throw new Error(
      `Set --broker to one of the brokers in the stack ${quoteText(stackName)}: ${brokerIds.join(', ')}.`,
    );
  }

  const functionNames = functionsByBroker.get(selectedId) ?? [];
  const configurations = await Promise.all(
    functionNames.map((FunctionName) => lambda.send(new GetFunctionConfigurationCommand({ FunctionName }))),
  );
  const { Variables = {}, Error: error } = configurations[0]?.Environment ?? {};
  if (error) throw new Error(`Lambda cannot return the environment of ${functionNames[0]}: ${error.Message}`);
  const timeoutMs = 1000 * Math.max(...configurations.map(({ Timeout = 900 }) => Timeout));
  return { settings: readAwsSettings(Variables), functionNames, timeoutMs };
}

async function checkStack(cloudFormation: CloudFormationClient, StackName: string): Promise<void> {
  const { Stacks } = await cloudFormation.send(new DescribeStacksCommand({ StackName })).catch(async (error: Error) => {
    if (error.name !== 'ValidationError') throw error;
    const region = await cloudFormation.config.region();
    throw new Error(`There is no stack ${quoteText(StackName)} in ${region}. Check --stack, --region and --profile.`, {
      cause: error,
    });
  });
  const status = Stacks?.[0]?.StackStatus ?? '';
  if (status.endsWith('_IN_PROGRESS')) {
    throw new Error(
      `The stack ${quoteText(StackName)} has the status ${status}. Wait until that operation has finished.`,
    );
  }
}
