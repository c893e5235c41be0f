// Validation of a VPC that the app defines. An imported VPC does not expose its settings or its endpoints.

import { Stack } from 'aws-cdk-lib';
import * as ec2 from 'aws-cdk-lib/aws-ec2';
import type { Construct } from 'constructs';

/** Throws if `group` is known to belong to a VPC other than `vpc`. */
export function validateSecurityGroup(group: ec2.ISecurityGroup, vpc: ec2.IVpc): void {
  const resource = group.node.defaultChild;
  if (vpc instanceof ec2.Vpc && resource instanceof ec2.CfnSecurityGroup && resource.vpcId !== vpc.vpcId) {
    const groupVpc = vpc.node.root.node
      .findAll()
      .find((construct) => construct instanceof ec2.Vpc && construct.vpcId === resource.vpcId);
    if (!groupVpc) return;
    throw new Error(
      `securityGroups has ${group.node.path}, which is in ${groupVpc.node.path}. Use a group of ${vpc.node.path}.`,
    );
  }
}

/** Throws if `vpc` lacks the DNS settings that an interface endpoint's private name needs. */
export function validateDns(vpc: ec2.IVpc): void {
  if (vpc instanceof ec2.Vpc && !(vpc.dnsHostnamesEnabled && vpc.dnsSupportEnabled)) {
    throw new Error(
      `createVpcEndpoints is true, but ${vpc.node.path} has DNS disabled. Set its enableDnsHostnames and enableDnsSupport.`,
    );
  }
}

/** Returns an error for each endpoint under `network` that AWS would reject as a duplicate of another in the app. */
export function listEndpointErrors(network: Construct, vpc: ec2.IVpc): string[] {
  const listEndpoints = (scope: Construct): ec2.CfnVPCEndpoint[] =>
    scope.node
      .findAll()
      .filter(
        (construct): construct is ec2.CfnVPCEndpoint =>
          construct instanceof ec2.CfnVPCEndpoint && construct.vpcId === vpc.vpcId,
      );
  const ownEndpoints = listEndpoints(network);
  const otherEndpoints = listEndpoints(network.node.root).filter((endpoint) => !ownEndpoints.includes(endpoint));
  return otherEndpoints
    .filter((otherEndpoint) => ownEndpoints.some((endpoint) => isConflict(endpoint, otherEndpoint)))
    .map(
      ({ node }) =>
        `createVpcEndpoints is true, but ${vpc.node.path} already has the endpoint ${node.scope?.node.path}. Set it to false, and give the VPC endpoints for DynamoDB, S3, SQS and Lambda.`,
    );
}

/** A route table has one gateway endpoint for a service, and a VPC has one interface endpoint with its private name. */
function isConflict(first: ec2.CfnVPCEndpoint, second: ec2.CfnVPCEndpoint): boolean {
  if (getServiceName(first) !== getServiceName(second)) return false;
  if (first.privateDnsEnabled && second.privateDnsEnabled) return true;
  return (first.routeTableIds ?? []).some((id) => second.routeTableIds?.includes(id));
}

function getServiceName(endpoint: ec2.CfnVPCEndpoint): string | undefined {
  return JSON.stringify(Stack.of(endpoint).resolve(endpoint.serviceName)).match(/\.(\w+)"\W*$/)?.[1];
}
