import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { parse } from 'yaml';
import { synthesizeForEmulator } from '../../localstack/deploy.ts';
import { findOrStartEmulator, startMiniStack } from '../../localstack/emulator.ts';
import { createEmulatorEnvironment } from '../../localstack/environment.ts';
import { addLocalStacks } from '../../localstack/stacks.ts';
import { startHttpServer } from '../../test-support/http-server.ts';
import { createTempDirectory } from '../../test-support/temp-directory.ts';
import { readTemplates } from './policies.ts';
import { disableTemplateValidation } from './template-validation.ts';

disableTemplateValidation();

async function stubDockerAndEmulator({ isRunning = false, isMiniStack = false, composeExitCode = 0 }) {
  const directory = createTempDirectory();
  const logPath = join(directory, 'calls');
  writeFileSync(logPath, '');
  const script = `#!/bin/sh\necho "$PARLEY_EMULATOR_PORT $*" >> ${logPath}\n[ "$1" = info ] || exit ${composeExitCode}\n`;
  writeFileSync(join(directory, 'docker'), script, { mode: 0o755 });
  vi.stubEnv('PATH', directory);
  const readDockerCalls = () => readFileSync(logPath, 'utf8').split('\n').filter(Boolean);

  const { port } = await startHttpServer(({ url }, response) => {
    const isUp = isRunning || readDockerCalls().some((call) => call.includes(' up '));
    response.end(isUp && (isMiniStack || url === '/_localstack/health') ? '{"services":{}}' : 'something else');
  });
  onTestFinished(() => void vi.unstubAllEnvs());
  return { port, readDockerCalls };
}

test('a running emulator is reused, and has no stop function', async () => {
  const { port, readDockerCalls } = await stubDockerAndEmulator({ isRunning: true });
  const emulator = await findOrStartEmulator(port, { docker: true });
  expect(emulator.endpoint).toBe(`http://127.0.0.1:${port}`);
  expect(emulator.stop).toBeUndefined();
  expect(readDockerCalls()).toEqual([]);
});

test.each(['MiniStack', 'LocalStack'])('a running %s is recognized', async (product) => {
  const { port } = await stubDockerAndEmulator({ isRunning: true, isMiniStack: product === 'MiniStack' });
  expect((await findOrStartEmulator(port, { docker: true })).product).toBe(product);
});

test("on an x64 host no local function is for arm64, and the compose file lets Docker use the host's images", () => {
  const { assembly } = synthesizeForEmulator(createTempDirectory(), (app) => {
    app.node.setContext('aws:cdk:disable-asset-staging', true);
    addLocalStacks(app, 'x64');
  });
  const functions = readTemplates(assembly.stacks.map(({ template }) => template)).listResources(
    'AWS::Lambda::Function',
  );
  expect(new Set(functions.map(({ Properties }) => `${Properties.Runtime} ${Properties.Architectures}`))).toEqual(
    new Set(['nodejs24.x x86_64']),
  );
  const { environment, stop_grace_period } = parse(readFileSync('localstack/compose.yaml', 'utf8')).services.localstack;
  expect(environment.LAMBDA_IGNORE_ARCHITECTURE).toBe('1');
  expect(Number.parseInt(stop_grace_period, 10)).toBeGreaterThan(Number(environment.SHUTDOWN_TIMEOUT));
});

test('on Windows, starting MiniStack fails with a message that names WSL', async () => {
  const { port } = await stubDockerAndEmulator({});
  const platformSpy = vi.spyOn(process, 'platform', 'get').mockReturnValue('win32');
  const startPromise = startMiniStack(port);
  platformSpy.mockRestore();
  await expect(startPromise).rejects.toThrow('WSL');
});

test('where Docker runs, LocalStack is started and stopped by compose', async () => {
  const { port, readDockerCalls } = await stubDockerAndEmulator({});
  await (await findOrStartEmulator(port, { docker: true })).stop?.();
  expect(readDockerCalls().map((call) => call.replace(/--file .*localstack.compose.yaml/, 'FILE'))).toEqual([
    ' info',
    `${port} compose FILE up --detach`,
    `${port} compose FILE down`,
  ]);
});

test('when compose fails, the error names the workaround', async () => {
  const { port } = await stubDockerAndEmulator({ composeExitCode: 1 });
  await expect(findOrStartEmulator(port, { docker: true })).rejects.toThrow('--no-docker');
});

test("none of the user's AWS settings reaches a local client", () => {
  const variableNames = [
    'AWS_PROFILE',
    'AWS_SESSION_TOKEN',
    'AWS_ENDPOINT_URL_SQS',
    'AWS_ACCESS_KEY_ID',
    'AWS_CONFIG_FILE',
  ];
  const localVariables = createEmulatorEnvironment('http://127.0.0.1:1', {
    PATH: '/bin',
    ...Object.fromEntries(variableNames.map((name) => [name, 'real'])),
  });
  expect(Object.values(localVariables)).not.toContain('real');
  expect(localVariables).toMatchObject({
    PATH: '/bin',
    AWS_ENDPOINT_URL: 'http://127.0.0.1:1',
    AWS_EC2_METADATA_DISABLED: 'true',
  });
});
