import { BaseCredentials, type IActionAwareIoHost, Toolkit } from '@aws-cdk/toolkit-lib';
import { Command } from 'commander';
import { getQuotaWarning } from '../../infra/functions/concurrency-quota.ts';
import { deployAssembly } from './toolkit.ts';

/** The number of concurrent HTTP callers that the quota check assumes: one for each office. */
const WAITING_CALLER_COUNT = 20;

const { profile, bootstrap } = new Command('npm run deploy --')
  .description('Deploys the broker and the box office to your AWS account, in the Region of your AWS configuration.')
  .option('--profile <name>', 'an AWS profile, instead of the default credentials')
  .option('--bootstrap', 'first prepare the account and Region for CDK, as "cdk bootstrap" does', false)
  .parse()
  .opts<{ profile?: string; bootstrap: boolean }>();

try {
  const { assembly, broker } = await import('./app.ts');
  const baseCredentials = BaseCredentials.awsCliCompatible({ profile });
  const toolkit = new Toolkit({ sdkConfig: { baseCredentials } });
  // The quota is read with the credentials and the Region that the deploy resolves.
  const ioHost: IActionAwareIoHost = {
    notify: (message) => toolkit.ioHost.notify({ ...message, action: 'deploy' }),
    requestResponse: (request) => toolkit.ioHost.requestResponse({ ...request, action: 'deploy' }),
  };
  const { credentialProvider, defaultRegion } = await baseCredentials.sdkBaseConfig(ioHost, {});
  const warning = await getQuotaWarning(
    { credentials: credentialProvider, region: defaultRegion },
    { readerCount: broker.maxReaderCount, waitingCallerCount: WAITING_CALLER_COUNT },
  );
  if (warning) console.error(`Warning: ${warning}`);
  const outputs = await deployAssembly(toolkit, assembly.directory, { bootstrap });
  console.log(`\nParley is at ${outputs.Parley?.Url}`);
} catch (error) {
  const { message } = error as Error;
  console.error(`\nThe deploy failed: ${message}`);
  if (!bootstrap && /bootstrap/i.test(message)) console.error('To bootstrap and deploy: npm run deploy -- --bootstrap');
  process.exitCode = 1;
}
