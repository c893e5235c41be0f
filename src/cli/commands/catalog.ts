import { formatCount } from '../../protocol/admin/format.ts';
import type { ApplyResponse } from '../../protocol/admin-api.ts';
import { isProblem } from '../../protocol/errors.ts';
import type { CommandDefinition } from '../command-definition.ts';
import { formatTable } from '../output.ts';

const formatChanges = ({ changes }: ApplyResponse): string[] =>
  formatTable(changes.map(({ change, path }) => [change, path]));

export const applyCommand: CommandDefinition<{ dryRun?: boolean }> = {
  usage: 'apply <file>',
  summary: 'show what a catalog would change, and then apply it',
  details:
    'The file is YAML, JSON, or code that exports services. It asks for confirmation unless every change is an addition.',
  options: [['--dry-run', 'only show the changes']],
  confirms: true,
  examples: ['apply catalog.yaml', 'apply src/services.ts --dry-run', 'apply catalog.yaml --yes --profile production'],
  async run({ admin, output, url }, { dryRun }, file) {
    const { readCatalogFile, createFileError } = await import('../../catalog/file.ts');
    const { document, locate } = await readCatalogFile(file);
    const applyCatalog = (options: { dryRun?: boolean }): Promise<ApplyResponse> =>
      admin.applyCatalog(document, options).catch((error: unknown) => {
        throw isProblem(error, 'invalid_catalog') && error.errors
          ? createFileError(error.errors, ({ path }) => locate(path))
          : error;
      });

    const plan = await applyCatalog({ dryRun: true });
    if (plan.changes.length === 0)
      return output.printResult(
        { ...plan, dryRun: dryRun === true },
        `Nothing to change: the catalog is at version ${plan.version}.`,
      );
    if (dryRun) return output.printResult(plan, ...formatChanges(plan));
    output.printNote(...formatChanges(plan));
    if (plan.changes.some(({ change }) => change !== 'added')) await output.confirm(`Apply this to ${url}?`);
    const response = await applyCatalog({});
    await output.printResult(
      response,
      `Applied ${formatCount(response.changes.length, 'change')}: the catalog is at version ${response.version}.`,
    );
  },
};

export const catalogCommand: CommandDefinition<object> = {
  usage: 'catalog',
  summary: 'print the current catalog, in the format that "apply" accepts',
  examples: ['catalog > catalog.yaml', 'catalog --json'],
  async run({ admin, output }) {
    const document = await admin.catalog();
    const { toYaml } = await import('../../importer/print.ts');
    await output.write(output.json ? `${JSON.stringify(document)}\n` : toYaml(document));
  },
};
