import * as iam from 'aws-cdk-lib/aws-iam';

/**
 * CDK moves whole statements from a role's inline policy to managed policies of 6,000 characters, and estimates 153 for
 * an ARN with a token in it. A longer statement could not be moved.
 */
const MAX_ARNS_PER_STATEMENT = 38;

interface PrincipalGrants {
  routes: Set<string>;
  statement?: iam.PolicyStatement;
}

/** Collects each principal's `execute-api:Invoke` permissions on one API in as few statements as possible. */
export class InvokeGrants {
  private readonly byPrincipal = new Map<iam.IPrincipal, PrincipalGrants>();
  private readonly formatArn: (route: string) => string;

  constructor(formatArn: (route: string) => string) {
    this.formatArn = formatArn;
  }

  /** Each route is a method and a path, such as `GET/admin/*`. Changes only the grantee's policy. */
  addRoutes({ grantPrincipal }: iam.IGrantable, routes: string[]): void {
    const grants = this.byPrincipal.getOrInsertComputed(grantPrincipal, () => ({ routes: new Set() }));
    for (const route of new Set(routes).difference(grants.routes)) {
      grants.routes.add(route);
      const { statement } = grants;
      const arn = this.formatArn(route);
      if (statement && !statement.frozen && statement.resources.length < MAX_ARNS_PER_STATEMENT) {
        statement.addResources(arn);
        continue;
      }
      grants.statement = new iam.PolicyStatement({ actions: ['execute-api:Invoke'], resources: [arn] });
      grantPrincipal.addToPrincipalPolicy(grants.statement);
    }
  }
}
