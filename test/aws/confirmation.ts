import { createInterface } from 'node:readline/promises';
import type { CloudFormationStackArtifact } from 'aws-cdk-lib/cx-api';
import type { Account } from '../stacks/account.ts';
import type { Identity, Inspection } from './preflight.ts';

export function describeAccount({ region, endpoint }: Account, { accountId, arn }: Identity): string {
  const emulatorNote = endpoint ? `, on the emulator at ${endpoint}` : '';
  return `Account: ${accountId}${emulatorNote}\nRegion:  ${region}\nCaller:  ${arn}\n`;
}

export function describeDeployment(
  stacks: CloudFormationStackArtifact[],
  { needsBootstrap, quota, limits }: Inspection,
): string {
  const resources = stacks.flatMap(({ template }) => Object.values<{ Type: string }>(template.Resources));
  const byType = [...Map.groupBy(resources, ({ Type }) => Type)].sort(([a], [b]) => a.localeCompare(b));
  const requestNote = limits.maxRequestCount ? `, with at most ${limits.maxRequestCount} requests in flight` : '';
  return [
    `This creates the stacks ${stacks.map(({ stackName }) => stackName).join(', ')}, with:`,
    ...byType.map(([type, { length }]) => `${String(length).padStart(5)} ${type}`),
    'They are billed to this account, and deleted when the run ends.',
    needsBootstrap && 'It first bootstraps the Region: the stack CDKToolkit, with an administrator role, stays.',
    "The functions' code stays in the CDK's asset bucket, and the metrics stay in CloudWatch until they expire.",
    `Lambda's unreserved concurrency is ${quota}, so cases run ${limits.caseCount} at a time${requestNote}.`,
    'They share it with your other functions in this Region.',
  ]
    .filter(Boolean)
    .join('\n');
}

export async function confirm(isConfirmed: boolean): Promise<boolean> {
  if (isConfirmed) return true;
  using terminal = createInterface({ input: process.stdin, output: process.stdout });
  // Ctrl-C and Ctrl-D reject the question.
  const input = await terminal.question('\nType "yes" to continue: ').catch(() => '');
  if (input.trim().toLowerCase() === 'yes') return true;
  console.log('Nothing was changed.');
  return false;
}
