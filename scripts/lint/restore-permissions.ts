// Checks that the documented permissions of a restore are those that `grantRestore` grants.
import { readFile } from 'node:fs/promises';
import { RESTORE_ACTIONS } from '../../infra/grants/restore-actions.ts';

const PAGE = 'docs/backup-and-restore.md';

/** The first cell of the table row for each resource. */
const ROW_LABELS: Record<keyof typeof RESTORE_ACTIONS, string> = {
  stack: 'The stack',
  functions: 'The six stopped functions',
  tables: 'The three tables',
  copies: 'The copies, `TABLE_ARN-restore-*`',
  bucket: 'The bucket',
  objects: "The bucket's objects",
  key: 'The `encryptionKey`, if any',
};

export async function findProblems(): Promise<string[]> {
  const text = await readFile(new URL(`../../${PAGE}`, import.meta.url), 'utf8');
  const rows = text.split('\n').map((line) => line.split('|').map((cell) => cell.trim()));
  return Object.entries(ROW_LABELS).flatMap(([resource, label]) => {
    const actionsCell = rows.find((cells) => cells[1] === label)?.[2];
    if (actionsCell === undefined) return [`${PAGE}: the permissions table has no row "${label}".`];
    const documented = new Set(actionsCell.match(/\w+:\w+\*?/g));
    const granted = new Set(RESTORE_ACTIONS[resource as keyof typeof RESTORE_ACTIONS]);
    return [
      ...Array.from(granted.difference(documented), (action) => `${PAGE}: the row "${label}" omits ${action}.`),
      ...Array.from(
        documented.difference(granted),
        (action) => `${PAGE}: the row "${label}" lists ${action}, which grantRestore does not grant.`,
      ),
    ];
  });
}
