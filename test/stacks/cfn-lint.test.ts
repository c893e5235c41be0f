import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ensurePythonTool } from '../../localstack/python-tool.ts';
import { buildFullApp } from '../infra/full-app.ts';
import { createProductionApp } from '../infra/production-app.ts';
import { createSharedOutputDirectory } from '../infra/synthesis.ts';
import { disableTemplateValidation } from '../infra/template-validation.ts';

disableTemplateValidation();
const outdir = createSharedOutputDirectory();

const SUPPRESSED_RULES = {
  W3005: 'CDK makes a function depend on its role, which it also refers to. The repeat is harmless.',
};

test('cfn-lint finds nothing in the templates', () => {
  const apps = [buildFullApp(join(outdir, 'default')).app, createProductionApp(join(outdir, 'production')).app];
  const templates = apps.flatMap((app) => app.synth().stacks.map(({ templateFullPath }) => templateFullPath));
  expect(templates).toHaveLength(8);

  const args = [
    '--format',
    'parseable',
    '--ignore-checks',
    ...Object.keys(SUPPRESSED_RULES),
    '--template',
    ...templates,
  ];
  const { status, stdout, stderr } = spawnSync(ensurePythonTool('cfn-lint', '1.65.0'), args, { encoding: 'utf8' });
  expect((stdout + stderr).trim()).toBe('');
  expect(status).toBe(0);
});
