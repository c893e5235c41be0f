import { ensureLoggingRole, type LoggingRoleRequest } from '../src/hosts/aws/logging-role.ts';

/** CDK's `CustomResourceProvider` wraps this handler, and sends the response to CloudFormation. */
export const handler = (request: LoggingRoleRequest): Promise<void> => ensureLoggingRole(request);
