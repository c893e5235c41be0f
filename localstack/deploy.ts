import { mkdtempDisposableSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type App, CfnOutput } from 'aws-cdk-lib';
import type { CloudAssembly } from 'aws-cdk-lib/cx-api';
import { createApp } from '../examples/cdk-app/stacks.ts';
import { createQuietToolkit, deployAssembly, type StackOutputs } from '../examples/cdk-app/toolkit.ts';
import { Activation } from '../infra/custom-resources/activation.ts';
import type { AdminApi } from '../src/protocol/admin-api.ts';
import type { CatalogDocument } from '../src/protocol/catalog-document.ts';
import { removeAccountResources } from './account-resources.ts';
import { applyEmulatorEnvironment, credentials, region } from './environment.ts';

const ACTIVATION_OUTPUT = 'ParleyActivation';

/** Bootstraps the emulator, and deploys to it the stacks that `build` adds. */
export async function deployLocally<Stacks>(
  endpoint: string,
  build: (app: App) => Stacks,
): Promise<{ built: Stacks; outputs: StackOutputs; templates: object[] }> {
  using outputDirectory = mkdtempDisposableSync(join(tmpdir(), 'parley-stacks-'));
  const { built, assembly } = synthesizeForEmulator(outputDirectory.path, build);
  const outputs = await deployToEmulator(endpoint, assembly.directory);
  return { built, outputs, templates: assembly.stacks.map(({ template }) => template) };
}

export function synthesizeForEmulator<Stacks>(
  outputDirectory: string,
  build: (app: App) => Stacks,
): { built: Stacks; assembly: CloudAssembly } {
  const app = createApp(outputDirectory);
  const built = build(app);
  removeAccountResources(app);
  for (const activation of app.node.findAll().filter((construct) => construct instanceof Activation)) {
    const value = `${activation.queue} ${activation.definition}`;
    new CfnOutput(activation, 'Output', { key: ACTIVATION_OUTPUT + activation.node.addr, value });
  }
  return { built, assembly: app.synth() };
}

export function deployToEmulator(endpoint: string, directory: string, bootstrap = true): Promise<StackOutputs> {
  applyEmulatorEnvironment(endpoint);
  // MiniStack cannot update a stack through a change set. Both emulators create a stack in seconds.
  const options = { bootstrap, deploymentMethod: { method: 'direct' }, stackEventPollingInterval: 200 } as const;
  return deployAssembly(
    createQuietToolkit(async () => credentials, region),
    directory,
    options,
  );
}

/**
 * Applies `catalog` and the activations in `outputs`, as the custom resource handler does on AWS. LocalStack's free
 * tier skips custom resources and reports success.
 */
export async function installCatalog(admin: AdminApi, catalog: CatalogDocument, outputs: StackOutputs): Promise<void> {
  await admin.applyCatalog(catalog);
  for (const [key, value] of Object.values(outputs).flatMap((stackOutputs) => Object.entries(stackOutputs))) {
    if (!key.startsWith(ACTIVATION_OUTPUT)) continue;
    const separatorIndex = value.indexOf(' ');
    await admin.setActivation(value.slice(0, separatorIndex), JSON.parse(value.slice(separatorIndex)));
  }
}
