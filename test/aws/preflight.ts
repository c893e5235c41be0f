// Read-only checks, made before the confirmation.
import { GetAccountSettingsCommand, LambdaClient } from '@aws-sdk/client-lambda';
import { GetParameterCommand, ParameterNotFound, SSMClient } from '@aws-sdk/client-ssm';
import { GetCallerIdentityCommand, STSClient } from '@aws-sdk/client-sts';
import { applyEmulatorEnvironment, region as emulatorRegion } from '../../localstack/environment.ts';
import { type Account, getClientConfig } from '../stacks/account.ts';

/** The SSM parameter that the default synthesizer's templates read. */
const BOOTSTRAP_PARAMETER = '/cdk-bootstrap/hnb659fds/version';
const MIN_QUOTA = 10;
/** The maximum executions that one case causes beside its own requests: three dispatchers and their targets. */
const BACKGROUND_EXECUTION_COUNT = 6;
const EXECUTIONS_PER_CASE = 20;
const MAX_CASE_COUNT = 6;
const MIN_CREDENTIAL_MINUTES = 45;
/** Cases compare this machine's clock with the broker's. A `Date` header has whole seconds. */
const MAX_CLOCK_OFFSET_MS = 2000;

export interface Identity {
  accountId: string;
  arn: string;
  clockOffsetMs: number;
}

export interface Limits {
  /** Conformance cases that run at once. */
  caseCount: number;
  /** Requests in flight. Undefined where the quota needs no limit. */
  maxRequestCount?: number;
}

export interface Inspection {
  identity: Identity;
  needsBootstrap: boolean;
  quota: number;
  limits: Limits;
}

export async function resolveAccount({ endpoint, profile }: Omit<Account, 'region'>): Promise<Account> {
  if (endpoint) {
    applyEmulatorEnvironment(endpoint);
    return { endpoint, region: emulatorRegion };
  }
  const override = Object.keys(process.env).find((name) => name.startsWith('AWS_ENDPOINT_URL') && process.env[name]);
  if (override) throw new Error(`${override} is set. Unset it to test on AWS, or pass --endpoint to use an emulator.`);
  // The SDK warns that a later version may prefer these to the profile.
  if (profile) for (const name of ['AWS_ACCESS_KEY_ID', 'AWS_SECRET_ACCESS_KEY']) delete process.env[name];
  const region = await new LambdaClient({ profile }).config.region().catch((cause) => {
    throw new Error('No AWS Region is set. Set AWS_REGION, or "region" in your profile.', { cause });
  });
  return { profile, region };
}

export async function readIdentity(account: Account): Promise<Identity> {
  const sts = new STSClient(getClientConfig(account));
  const { Account: accountId, Arn: arn } = await sts.send(new GetCallerIdentityCommand()).catch((cause) => {
    if (!account.endpoint || cause.code !== 'ECONNREFUSED') throw cause;
    const remedy = 'Start MiniStack there, for example with "npm run localstack -- --keep --no-docker".';
    throw new Error(`Nothing is listening at --endpoint ${account.endpoint}. ${remedy}`, { cause });
  });
  return { accountId, arn, clockOffsetMs: sts.config.systemClockOffset };
}

export function getLimits(quota: number): Limits {
  if (quota < MIN_QUOTA) {
    throw new Error(`Lambda's unreserved concurrency is ${quota}, and the tests need ${MIN_QUOTA}. Raise the quota.`);
  }
  const caseCount = Math.min(Math.floor(quota / EXECUTIONS_PER_CASE), MAX_CASE_COUNT);
  return caseCount > 0 ? { caseCount } : { caseCount: 1, maxRequestCount: quota - BACKGROUND_EXECUTION_COUNT };
}

/** Throws if the tests cannot pass with this identity, or its credentials would expire before the deletion. */
export function checkIdentity({ arn, clockOffsetMs }: Identity, expiration: string | undefined): void {
  if (arn.endsWith(':root')) {
    throw new Error(`${arn} is the root user, which cannot assume the role that is tested. Use an IAM user or role.`);
  }
  if (Math.abs(clockOffsetMs) > MAX_CLOCK_OFFSET_MS) {
    const seconds = Math.round(Math.abs(clockOffsetMs) / 1000);
    throw new Error(`This machine's clock is ${seconds} s from AWS's, and the tests compare the two. Synchronize it.`);
  }
  if (expiration && Date.parse(expiration) < Date.now() + MIN_CREDENTIAL_MINUTES * 60_000) {
    const remedy = `Export credentials that last ${MIN_CREDENTIAL_MINUTES} minutes, or use --profile, which renews them.`;
    throw new Error(`AWS_CREDENTIAL_EXPIRATION is ${expiration}, before the stacks would be deleted. ${remedy}`);
  }
}

async function isBootstrapped(account: Account): Promise<boolean> {
  try {
    await new SSMClient(getClientConfig(account)).send(new GetParameterCommand({ Name: BOOTSTRAP_PARAMETER }));
    return true;
  } catch (error) {
    if (error instanceof ParameterNotFound) return false;
    throw error;
  }
}

export async function inspectAccount(account: Account, mayBootstrap: boolean): Promise<Inspection> {
  const identity = await readIdentity(account);
  // An emulator shares this machine's clock, and identifies every caller as the root user.
  if (!account.endpoint) checkIdentity(identity, account.profile ? undefined : process.env.AWS_CREDENTIAL_EXPIRATION);
  const needsBootstrap = !(await isBootstrapped(account));
  if (needsBootstrap && !mayBootstrap) {
    throw new Error(`Account ${identity.accountId} is not bootstrapped for CDK in ${account.region}. Add --bootstrap.`);
  }
  const { AccountLimit } = await new LambdaClient(getClientConfig(account)).send(new GetAccountSettingsCommand());
  const quota = AccountLimit.UnreservedConcurrentExecutions;
  return { identity, needsBootstrap, quota, limits: getLimits(quota) };
}
