import { Stack, Validations } from 'aws-cdk-lib';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import type * as iam from 'aws-cdk-lib/aws-iam';
import type * as lambda from 'aws-cdk-lib/aws-lambda';
import { Construct } from 'constructs';
import type { CatalogDocument } from '../../src/protocol/catalog-document.ts';
import { quoteText } from '../../src/protocol/errors.ts';
import { grantActions } from '../grants/permissions.ts';
import { validateSameRegion } from '../validation.ts';
import { listEndpointErrors, validateDns, validateSecurityGroup } from './vpc-validation.ts';

export interface NetworkOptions {
  /** The VPC that the broker's functions run in. Default: none. */
  readonly vpc?: ec2.IVpc;
  /** Default: the private subnets with egress, or else the isolated ones. */
  readonly vpcSubnets?: ec2.SubnetSelection;
  /** Default: one new group that allows all outbound traffic. */
  readonly securityGroups?: readonly ec2.ISecurityGroup[];
  /**
   * Whether to create endpoints for DynamoDB, S3, SQS and Lambda. With isolated subnets it is required, and `false`
   * states that they already reach those services. Default: false.
   */
  readonly createVpcEndpoints?: boolean;
}

/** Lambda makes these calls with the function's role, and requires them on all resources. */
const NETWORK_INTERFACE_ACTIONS = [
  'ec2:CreateNetworkInterface',
  'ec2:DescribeNetworkInterfaces',
  'ec2:DescribeSubnets',
  'ec2:DeleteNetworkInterface',
  'ec2:AssignPrivateIpAddresses',
  'ec2:UnassignPrivateIpAddresses',
];

/** The destination of the placeholder rule that CDK gives a security group with no outbound rule. */
const NO_TRAFFIC_CIDR = '255.255.255.255/32';

/** Returns undefined without `vpc`, and throws if an option that needs it is set. */
export function createNetwork(
  scope: Construct,
  options: NetworkOptions,
  peers: CatalogDocument['peers'],
): Network | undefined {
  if (options.vpc) return new Network(scope, 'Network', { ...options, vpc: options.vpc, peers });
  for (const prop of ['vpcSubnets', 'securityGroups', 'createVpcEndpoints'] as const) {
    if (options[prop] !== undefined) throw new Error(`${prop} is set without vpc. Set vpc, or omit ${prop}.`);
  }
  return undefined;
}

interface NetworkProps extends NetworkOptions {
  readonly vpc: ec2.IVpc;
  readonly peers: CatalogDocument['peers'];
}

/** The functions' subnets and security groups, and their endpoints for the AWS services that they call. */
export class Network extends Construct {
  readonly functionProps: Pick<lambda.FunctionProps, 'vpc' | 'vpcSubnets' | 'securityGroups'>;

  constructor(scope: Construct, id: string, props: NetworkProps) {
    super(scope, id);
    const { vpc, vpcSubnets } = props;
    validateSameRegion(this, `vpc ${vpc.node.path}`, vpc.env.region);
    validateSubnets(props);
    const securityGroups = props.securityGroups?.length
      ? [...props.securityGroups]
      : [new ec2.SecurityGroup(this, 'SecurityGroup', { vpc, description: 'Parley: broker functions' })];
    for (const group of securityGroups) validateSecurityGroup(group, vpc);
    this.functionProps = { vpc, vpcSubnets, securityGroups };
    if (props.createVpcEndpoints) this.addEndpoints(vpc, vpcSubnets ?? {});
    // Rules can be added until synthesis.
    this.node.addValidation({ validate: () => listEgressErrors(securityGroups) });
    if (props.createVpcEndpoints) this.node.addValidation({ validate: () => listEndpointErrors(this, vpc) });
  }

  /** The installer runs during the deploy, so the functions wait for the endpoints. */
  attachFunction(lambdaFunction: lambda.Function): void {
    grantActions(lambdaFunction.role as iam.IRole, NETWORK_INTERFACE_ACTIONS, ['*']);
    lambdaFunction.node.addDependency(this);
  }

  /** CloudFormation's response URL is in S3, so the installer reaches it through the S3 endpoint. */
  private addEndpoints(vpc: ec2.IVpc, subnets: ec2.SubnetSelection): void {
    validateDns(vpc);
    const { DYNAMODB, S3 } = ec2.GatewayVpcEndpointAwsService;
    for (const [id, service] of Object.entries({ DynamoDb: DYNAMODB, S3 })) {
      new ec2.GatewayVpcEndpoint(this, id, { vpc, service, subnets: [subnets] });
    }
    const { SQS, LAMBDA } = ec2.InterfaceVpcEndpointAwsService;
    for (const [id, service] of Object.entries({ Sqs: SQS, Lambda: LAMBDA })) {
      const endpoint = new ec2.InterfaceVpcEndpoint(this, id, { vpc, service, subnets });
      Validations.of(endpoint).acknowledge({
        id: 'AwsSolutions-EC23',
        reason: "Private DNS sends the whole VPC to the endpoint, so it accepts HTTPS from the VPC's CIDR block.",
      });
    }
  }
}

function validateSubnets({ vpc, vpcSubnets, createVpcEndpoints, peers }: NetworkProps): void {
  const { subnets, isPendingLookup } = vpc.selectSubnets(vpcSubnets);
  // CDK synthesizes again once it has looked the VPC up.
  if (isPendingLookup) return;
  if (subnets.length === 0) {
    throw new Error(`vpcSubnets selects no subnet of ${vpc.node.path}. Select private subnets.`);
  }
  const findSelected = (candidates: ec2.ISubnet[]): ec2.ISubnet | undefined =>
    candidates.find((candidate) => subnets.some(({ subnetId }) => subnetId === candidate.subnetId));

  const publicSubnet = findSelected(vpc.publicSubnets);
  if (publicSubnet) {
    throw new Error(
      `vpcSubnets selects the public subnet ${publicSubnet.node.path}, where a function has no public address and cannot reach AWS. Select private subnets.`,
    );
  }
  const isolatedSubnet = findSelected(vpc.isolatedSubnets);
  if (!isolatedSubnet || createVpcEndpoints === false) return;
  const messagePrefix = `vpcSubnets selects the isolated subnet ${isolatedSubnet.node.path}, which has no route to`;
  if (createVpcEndpoints === undefined) {
    throw new Error(
      `${messagePrefix} DynamoDB, S3, SQS or Lambda. Set createVpcEndpoints: true, or false if the VPC already reaches them, or select subnets with egress.`,
    );
  }
  const [peerName] = Object.entries(peers ?? {}).find(([, peer]) => peer?.url) ?? [];
  if (peerName)
    throw new Error(`${messagePrefix} the URL of the peer ${quoteText(peerName)}. Select subnets with egress.`);
}

function listEgressErrors(securityGroups: ec2.ISecurityGroup[]): string[] {
  const blocksAllTraffic = ({ node }: ec2.ISecurityGroup): boolean => {
    const resource = node.defaultChild;
    if (!(resource instanceof ec2.CfnSecurityGroup)) return false;
    const rules: { cidrIp?: string }[] = Stack.of(resource).resolve(resource.securityGroupEgress) ?? [];
    return rules.some(({ cidrIp }) => cidrIp === NO_TRAFFIC_CIDR);
  };
  if (!securityGroups.every(blocksAllTraffic)) return [];
  const paths = securityGroups.map(({ node }) => node.path).join(', ');
  return [`securityGroups (${paths}) allow no outbound traffic. Allow TCP port 443 to DynamoDB, S3, SQS and Lambda.`];
}
