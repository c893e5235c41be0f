import { Command, Option } from 'commander';
import type { RestoreReport } from '../broker/restore/restore.ts';
import { escapeControlCharacters } from '../util/terminal.ts';

export function createRepairCommand(): Command {
  return new Command('restored')
    .description('repair a broker that was restored from a backup and change its epoch, before it runs again')
    .option('--data <dir>', "an embedded host's data directory")
    .addOption(new Option('--aws', 'the tables and the bucket that the PARLEY_* variables name').conflicts('data'))
    .action(async ({ data, aws }: { data?: string; aws?: boolean }) => {
      // There is no default, since the repair ends every open conversation with a peer.
      if (!data && !aws) throw new Error('Specify what was restored: --data <dir>, or --aws.');
      const report = data
        ? await (await import('../hosts/embedded/repair.ts')).repairDataDirectory(data)
        : await (await import('../hosts/aws/repair.ts')).repairTables();
      for (const line of formatRestoreReport(report)) console.log(escapeControlCharacters(line));
      console.log(`The epoch is now ${report.epoch}. Start the broker, and it will notify its peers.`);
    });
}

export function formatRestoreReport({ routed, damaged }: RestoreReport): string[] {
  return [
    `Open conversations with peers, which end with the error broker_restored: ${routed}`,
    `Sides of local conversations that were incomplete in the backup, which receive the same error: ${damaged.length}`,
    ...damaged.map(({ service, conversation }) => `  ${service} ${conversation}`),
  ];
}
