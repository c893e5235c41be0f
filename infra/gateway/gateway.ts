import { ArnFormat, Stack, Token, Validations } from 'aws-cdk-lib';
import * as rest from 'aws-cdk-lib/aws-apigateway';
import * as http from 'aws-cdk-lib/aws-apigatewayv2';
import { HttpIamAuthorizer } from 'aws-cdk-lib/aws-apigatewayv2-authorizers';
import { HttpLambdaIntegration } from 'aws-cdk-lib/aws-apigatewayv2-integrations';
import type { IGrantable } from 'aws-cdk-lib/aws-iam';
import { Tracing } from 'aws-cdk-lib/aws-lambda';
import * as logs from 'aws-cdk-lib/aws-logs';
import { Construct } from 'constructs';
import type { FunctionOptions, Functions } from '../functions/functions.ts';
import { grantLogKey } from '../storage/encryption.ts';
import type { Storage } from '../storage/storage.ts';
import { validateInteger } from '../validation.ts';
import { Domain, type DomainNameOptions } from './domain.ts';
import { InvokeGrants } from './invoke-grants.ts';
import { LoggingRole } from './logging-role.ts';

export type ApiKind = 'http' | 'rest';
export type HttpMethod = 'GET' | 'POST' | 'PUT' | 'DELETE';

/** A token bucket. Both values are required, since an HTTP API can treat a missing one as 0. */
export interface ThrottleSettings {
  /** Requests per second. */
  readonly rateLimit: number;
  readonly burstLimit: number;
}

export interface GatewayOptions {
  /** A REST API costs more, and can take a resource policy or a web ACL. Default: `http`. */
  readonly api?: ApiKind;
  /** A second address for the API: see `broker.domainUrl`. Default: none. */
  readonly domainName?: DomainNameOptions;
  /** The request rate above which API Gateway returns 429. Default: the account's limit. */
  readonly throttle?: ThrottleSettings;
  /**
   * For a REST API: gives API Gateway a logging role if the account has none in this Region. An existing role is never
   * replaced. With `false`, the account must already have one. Default: true.
   */
  readonly cloudWatchRole?: boolean;
}

interface GatewayProps extends GatewayOptions, Pick<FunctionOptions, 'tracing'> {
  name: string;
  functions: Functions;
  storage: Storage;
}

/** `send` is the catch-all route, so that an unknown path returns the broker's own error response. */
const ROUTES = [
  { id: 'send', path: '/{proxy+}', functionName: 'send' },
  { id: 'receive', path: '/queues/{proxy+}', functionName: 'receive' },
  { id: 'peers', path: '/peers/{proxy+}', functionName: 'receive' },
  { id: 'admin', path: '/admin/{proxy+}', functionName: 'admin' },
] as const;

/** Records the caller and the route. Omits the query string, which can contain a group key. */
const ACCESS_LOG_FORMAT = JSON.stringify({
  event: 'request',
  requestId: '$context.requestId',
  caller: '$context.identity.userArn',
  method: '$context.httpMethod',
  path: '$context.path',
  status: '$context.status',
  ms: '$context.responseLatency',
  // Lambda's own status, such as 429 for a throttle that the caller sees as 500.
  integrationStatus: '$context.integration.integrationStatus',
  integrationError: '$context.integrationErrorMessage',
});

/** API Gateway in front of the broker, with IAM authorization on every route. */
export class Gateway extends Construct {
  readonly api: http.HttpApi | rest.RestApi;
  readonly apiId: string;
  readonly stage: string;
  /** With no trailing slash. */
  readonly url: string;
  readonly accessLogGroup: logs.LogGroup;
  readonly domain?: Domain;
  private readonly grants = new InvokeGrants((route) => this.formatRouteArn(route));

  constructor(scope: Construct, id: string, props: GatewayProps) {
    super(scope, id);
    validateGatewayOptions(props);
    const { logGroup, logGroupProps } = props.functions;
    // Groups under /aws/vendedlogs/ share one entry in the Region's size-limited log resource policy. The suffix is a
    // generated name, so a retained group never collides with that of a new broker.
    const logGroupName = `/aws/vendedlogs/parley/${logGroup.logGroupName}`;
    this.accessLogGroup = new logs.LogGroup(this, 'AccessLogs', { ...logGroupProps, logGroupName });

    const { region, urlSuffix } = Stack.of(this);
    const isRest = props.api === 'rest';
    this.stage = isRest ? 'live' : '$default';
    this.api = isRest ? this.createRestApi(props) : this.createHttpApi(props);
    this.apiId = 'restApiId' in this.api ? this.api.restApiId : this.api.apiId;
    this.url = `https://${this.apiId}.execute-api.${region}.${urlSuffix}${isRest ? `/${this.stage}` : ''}`;
    if (props.domainName) {
      const stage = 'restApiId' in this.api ? this.api.deploymentStage : (this.api.defaultStage as http.IHttpStage);
      this.domain = new Domain(this, 'Domain', { ...props.domainName, apiId: this.apiId, stage });
    }
  }

  /**
   * `methods` are listed explicitly: in an ARN, `*` also matches `/`, so a wildcard method would match any path prefix.
   */
  grantInvoke(grantee: IGrantable, methods: HttpMethod[], path: string): void {
    this.grants.addRoutes(
      grantee,
      methods.map((method) => method + path),
    );
  }

  private formatRouteArn(route: string): string {
    return Stack.of(this).formatArn({
      service: 'execute-api',
      resource: this.apiId,
      resourceName: `${this.stage}/${route}`,
      arnFormat: ArnFormat.SLASH_RESOURCE_NAME,
    });
  }

  private getAccessLogSettings(): { destinationArn: string; format: string } {
    // The group's own ARN ends in ":*", which API Gateway drops and CloudFormation then reports as drift.
    const destinationArn = Stack.of(this).formatArn({
      service: 'logs',
      resource: 'log-group',
      resourceName: this.accessLogGroup.logGroupName,
      arnFormat: ArnFormat.COLON_RESOURCE_NAME,
    });
    return { destinationArn, format: ACCESS_LOG_FORMAT };
  }

  private createHttpApi({ name: apiName, functions: { all }, throttle }: GatewayProps): http.HttpApi {
    const api = new http.HttpApi(this, 'Http', { apiName, defaultAuthorizer: new HttpIamAuthorizer() });
    for (const { id, path, functionName } of ROUTES) {
      api.addRoutes({ path, integration: new HttpLambdaIntegration(id, all[functionName]) });
    }
    const stage = api.defaultStage?.node.defaultChild as http.CfnStage;
    stage.accessLogSettings = this.getAccessLogSettings();
    stage.defaultRouteSettings = throttle && {
      throttlingRateLimit: throttle.rateLimit,
      throttlingBurstLimit: throttle.burstLimit,
    };
    return api;
  }

  private createRestApi(props: GatewayProps): rest.RestApi {
    const { all } = props.functions;
    const api = new rest.RestApi(this, 'Rest', {
      restApiName: props.name,
      endpointTypes: [rest.EndpointType.REGIONAL],
      deployOptions: {
        stageName: this.stage,
        throttlingRateLimit: props.throttle?.rateLimit,
        throttlingBurstLimit: props.throttle?.burstLimit,
        tracingEnabled: props.tracing === Tracing.ACTIVE,
      },
      defaultMethodOptions: { authorizationType: rest.AuthorizationType.IAM },
      // Bodies are passed to Lambda as base64, which uses less of its 6 MiB payload limit than JSON escaping can.
      binaryMediaTypes: ['*/*'],
      // The role that CDK creates would overwrite the account's logging role.
      cloudWatchRole: false,
    });
    const stage = api.deploymentStage.node.defaultChild as rest.CfnStage;
    stage.accessLogSetting = this.getAccessLogSettings();
    if (props.cloudWatchRole !== false) {
      const loggingRole = new LoggingRole(this, 'LoggingRole');
      grantLogKey(loggingRole.role, props.storage.encryptionKey);
      stage.node.addDependency(loggingRole);
    }
    api.node.tryRemoveChild('Endpoint');
    for (const { path, functionName } of ROUTES) {
      const integration = new rest.LambdaIntegration(all[functionName], { allowTestInvoke: false });
      api.root.resourceForPath(path).addMethod('ANY', integration);
    }
    Validations.of(api).acknowledge(
      { id: 'AwsSolutions-APIG6', reason: "Execution logs hold the query string, which can contain a group's key." },
      {
        id: 'AwsSolutions-APIG2',
        reason: 'The broker validates every request itself, and its response names the invalid field.',
      },
      { id: 'AwsSolutions-APIG3', reason: 'Only signed requests are accepted, and their bodies are opaque by design.' },
      { id: 'AwsSolutions-COG4', reason: 'Callers are services with IAM roles, not people in a user pool.' },
    );
    return api;
  }
}

function validateGatewayOptions({ api = 'http', throttle, cloudWatchRole }: GatewayOptions): void {
  if (!['http', 'rest'].includes(api)) throw new Error(`api is "${api}". Use "http" or "rest".`);
  if (cloudWatchRole && api !== 'rest') {
    throw new Error('cloudWatchRole is true, but an HTTP API logs without a role. Omit it, or set api: "rest".');
  }
  if (!throttle) return;
  const { rateLimit, burstLimit } = throttle;
  if (!Token.isUnresolved(rateLimit) && !(rateLimit > 0 && Number.isFinite(rateLimit))) {
    throw new Error(`throttle.rateLimit is ${rateLimit}. Use a number of requests per second above zero.`);
  }
  validateInteger('throttle.burstLimit', burstLimit, 1);
}
