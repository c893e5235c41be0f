import { type IResource, Stack, Token } from 'aws-cdk-lib';
import * as http from 'aws-cdk-lib/aws-apigatewayv2';
import type { ICertificate } from 'aws-cdk-lib/aws-certificatemanager';
import * as route53 from 'aws-cdk-lib/aws-route53';
import { ApiGatewayv2DomainProperties } from 'aws-cdk-lib/aws-route53-targets';
import { Construct } from 'constructs';
import { quoteText } from '../../src/protocol/errors.ts';
import { getEnvironment, isKnownToDiffer, validateSameRegion } from '../validation.ts';

export interface DomainNameOptions {
  /** A host name, such as `broker.example.com`. The API is served at its root. */
  readonly domainName: string;
  /** A certificate for that name, in the broker's Region. */
  readonly certificate: ICertificate;
  /** The zone to create an alias record in. Default: none, so point a record at `broker.gateway.domain.domainName`. */
  readonly hostedZone?: route53.IHostedZone;
}

interface DomainProps extends DomainNameOptions {
  readonly apiId: string;
  readonly stage: IResource & { readonly stageName: string };
}

const HOST_NAME_PATTERN = /^(?=.{1,253}$)([a-z\d]([a-z\d-]{0,61}[a-z\d])?\.)+[a-z][a-z\d-]{1,62}$/;

/** A Regional custom domain. API Gateway's v2 resources map HTTP and REST APIs alike. */
export class Domain extends Construct {
  readonly domainName: http.DomainName;
  /** With no trailing slash. */
  readonly url: string;

  constructor(scope: Construct, id: string, props: DomainProps) {
    super(scope, id);
    validateDomainOptions(this, props);
    const { domainName, certificate, hostedZone, apiId, stage } = props;
    this.url = `https://${domainName}`;
    this.domainName = new http.DomainName(this, 'DomainName', {
      domainName,
      certificate,
      securityPolicy: http.SecurityPolicy.TLS_1_2,
    });
    const { name, regionalDomainName, regionalHostedZoneId } = this.domainName;
    // No mapping key: a REST API would pass it on in the path, which would then differ from the one that IAM checked.
    const mapping = new http.CfnApiMapping(this, 'Mapping', { apiId, domainName: name, stage: stage.stageName });
    mapping.node.addDependency(stage);
    if (!hostedZone) return;
    new route53.ARecord(this, 'Record', {
      zone: hostedZone,
      recordName: `${domainName}.`,
      target: route53.RecordTarget.fromAlias(
        new ApiGatewayv2DomainProperties(regionalDomainName, regionalHostedZoneId),
      ),
    });
  }
}

function validateDomainOptions(scope: Construct, options: DomainNameOptions): void {
  const { domainName, certificate, hostedZone } = options;
  if (!domainName || !certificate) {
    throw new Error('domainName lacks domainName or certificate. Set it to { domainName, certificate }.');
  }
  if ('basePath' in options) {
    throw new Error(`domainName.basePath is ${JSON.stringify(options.basePath)}. Omit it, and use a subdomain.`);
  }
  const label = `domainName.certificate ${certificate.node.path}`;
  const { region, account } = getEnvironment(certificate, certificate.certificateArn);
  validateSameRegion(scope, label, region);
  if (isKnownToDiffer(account, Stack.of(scope).account)) {
    throw new Error(`${label} is in the account ${account}. Use a certificate of the broker's account.`);
  }

  if (Token.isUnresolved(domainName)) return;
  if (!HOST_NAME_PATTERN.test(domainName)) {
    throw new Error(
      `domainName.domainName is ${quoteText(domainName)}. Use a lowercase host name with no scheme, path or wildcard, such as "broker.example.com".`,
    );
  }
  const zoneName = hostedZone?.zoneName.replace(/\.$/, '');
  if (zoneName && !Token.isUnresolved(zoneName) && !`.${domainName}`.endsWith(`.${zoneName}`)) {
    throw new Error(
      `domainName.hostedZone is ${quoteText(zoneName)}, which does not contain ${quoteText(domainName)}. Use that name's zone, or omit hostedZone.`,
    );
  }
}
