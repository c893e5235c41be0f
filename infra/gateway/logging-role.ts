import {
  CustomResource,
  CustomResourceProvider,
  CustomResourceProviderRuntime,
  Duration,
  RemovalPolicy,
  Stack,
  Validations,
} from 'aws-cdk-lib';
import * as iam from 'aws-cdk-lib/aws-iam';
import { Construct } from 'constructs';
import type { LoggingRoleProperties } from '../../src/hosts/aws/logging-role.ts';
import { getBundleDirectory } from '../functions/assets.ts';

const RESOURCE_TYPE = 'Custom::ParleyLoggingRole';
const TIMEOUT = Duration.minutes(5);

/**
 * All REST APIs of an account and Region log through one role. `AWS::ApiGateway::Account` would overwrite it, so a
 * custom resource sets this role only if there is none.
 */
export class LoggingRole extends Construct {
  readonly role: iam.Role;

  constructor(scope: Construct, id: string) {
    super(scope, id);
    this.role = new iam.Role(this, 'Role', {
      assumedBy: new iam.ServicePrincipal('apigateway.amazonaws.com'),
      description: "Parley: API Gateway's logging role, if the account had none",
      managedPolicies: [
        iam.ManagedPolicy.fromAwsManagedPolicyName('service-role/AmazonAPIGatewayPushToCloudWatchLogs'),
      ],
    });
    // Other REST APIs in the Region may start to depend on this role.
    this.role.applyRemovalPolicy(RemovalPolicy.RETAIN);
    Validations.of(this.role).acknowledge(
      { id: 'AwsSolutions-IAM4', reason: 'API Gateway checks the role for the permissions of this managed policy.' },
      {
        id: 'AwsSolutions-IAM5',
        reason: 'CloudWatch Logs requires these KMS actions of a writer to an encrypted group.',
      },
    );

    const { partition, region, urlSuffix } = Stack.of(this);
    const provider = CustomResourceProvider.getOrCreateProvider(this, RESOURCE_TYPE, {
      codeDirectory: getBundleDirectory('logging-role'),
      runtime: CustomResourceProviderRuntime.NODEJS_26_X,
      description: "Parley: sets API Gateway's logging role if the account has none",
      timeout: TIMEOUT,
      policyStatements: [
        {
          Effect: 'Allow',
          Action: ['apigateway:GET', 'apigateway:PATCH'],
          Resource: `arn:${partition}:apigateway:${region}::/account`,
        },
      ],
    });
    provider.addToRolePolicy({ Effect: 'Allow', Action: 'iam:PassRole', Resource: this.role.roleArn });
    new CustomResource(this, 'Setting', {
      serviceToken: provider.serviceToken,
      serviceTimeout: TIMEOUT,
      resourceType: RESOURCE_TYPE,
      properties: {
        Endpoint: `https://apigateway.${region}.${urlSuffix}`,
        Region: region,
        RoleArn: this.role.roleArn,
      } satisfies LoggingRoleProperties,
    });
  }
}
