import {
  BaseCredentials,
  BootstrapEnvironments,
  type CustomBaseCredentialsOption,
  type DeployOptions,
  type IIoHost,
  Toolkit,
} from '@aws-cdk/toolkit-lib';

/** The credentials' account and Region. The app lists it once per stack, and those bootstraps would race. */
const CALLER_ENVIRONMENT = 'aws://unknown-account/unknown-region';

/** Each stack's outputs, by its name. */
export type StackOutputs = Record<string, Record<string, string>>;

/** Creates a toolkit that prints only errors and never prompts. */
export function createQuietToolkit(provider: CustomBaseCredentialsOption['provider'], region: string): Toolkit {
  const ioHost: IIoHost = {
    async notify({ level, message }) {
      if (level === 'error') console.error(message);
    },
    requestResponse: async ({ defaultResponse }) => defaultResponse,
  };
  return new Toolkit({ ioHost, sdkConfig: { baseCredentials: BaseCredentials.custom({ provider, region }) } });
}

/** Deploys every stack of a synthesized app. It uses the CDK toolkit library, since the CDK CLI is not installed. */
export async function deployAssembly(
  toolkit: Toolkit,
  directory: string,
  { bootstrap, ...options }: { bootstrap: boolean } & DeployOptions,
): Promise<StackOutputs> {
  const source = await toolkit.fromAssemblyDirectory(directory);
  if (bootstrap) await toolkit.bootstrap(BootstrapEnvironments.fromList([CALLER_ENVIRONMENT]));
  const { stacks } = await toolkit.deploy(source, options);
  return Object.fromEntries(stacks.map(({ stackName, outputs }) => [stackName, outputs]));
}
