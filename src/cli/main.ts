#!/usr/bin/env node
import { Command } from 'commander';
import { addOperatorCommands } from './commands/operator-commands.ts';
import { createConsoleCommand } from './console.ts';
import { createImportCommand } from './import.ts';
import { createInitCommand } from './init.ts';
import { createLocalCommand } from './local.ts';
import { createRepairCommand } from './repair.ts';
import { createRestoreCommand } from './restore.ts';
import { runProgram } from './run.ts';

const program = new Command('parley')
  .description('Contract-checked, exactly-once, ordered, transactional conversations.')
  .addCommand(createInitCommand())
  .addCommand(createLocalCommand())
  .addCommand(createConsoleCommand())
  .addCommand(createRestoreCommand())
  .addCommand(createRepairCommand())
  .addCommand(createImportCommand());

await runProgram(addOperatorCommands(program));
