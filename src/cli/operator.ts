import { type Command, Option } from 'commander';
import type { AdminApi } from '../protocol/admin-api.ts';
import type { BrokerApi } from '../protocol/broker-api.ts';
import { DEFAULT_PORT } from './local.ts';

export interface ConnectionOptions {
  url?: string;
  profile?: string;
  region?: string;
}

export interface OperatorClient {
  url: string;
  api: BrokerApi;
  admin: AdminApi;
}

const LOCAL_URL = `http://127.0.0.1:${DEFAULT_PORT}`;

/** Adds the options that `connectOperator` reads. */
export function addConnectionOptions(command: Command): Command {
  return command
    .addOption(new Option('--url <url>', "the broker's address").env('PARLEY_URL').default(LOCAL_URL))
    .option('--profile <name>', 'the AWS profile to sign with')
    .option('--region <name>', 'the AWS region, if the URL does not contain it');
}

/** Signs requests with the default AWS credential chain. For a local `url`, it reads no credentials. */
export async function connectOperator({
  url = LOCAL_URL,
  profile,
  region,
}: ConnectionOptions): Promise<OperatorClient> {
  // Imported lazily, so that `--help` starts quickly.
  const { parseBaseUrl, createHttpClient } = await import('../http/client/http-client.ts');
  const { isLocalUrl, createUrlSigner } = await import('../http/auth/sigv4.ts');
  const baseUrl = parseBaseUrl(url);
  if (!isLocalUrl(baseUrl)) await selectProfile(profile);
  // Few retries, so that an interactive command fails quickly when nothing is listening.
  return { url, ...createHttpClient({ url, sign: createUrlSigner(baseUrl, { region }), retries: 3 }) };
}

/** Sets `AWS_PROFILE` and `AWS_REGION`, which the signer reads. */
export async function selectProfile(profile: string | undefined): Promise<void> {
  if (profile !== undefined) process.env.AWS_PROFILE = profile;
  const region = process.env.AWS_REGION || process.env.AWS_DEFAULT_REGION || (await getProfileRegion());
  if (region) process.env.AWS_REGION = region;
}

async function getProfileRegion(): Promise<string | undefined> {
  const { getProfileName, parseKnownFiles } = await import('@smithy/core/config');
  return (await parseKnownFiles({}))[getProfileName({})]?.region;
}
