import type { Command } from 'commander';
import { type CommandDefinition, createCommand } from '../command-definition.ts';
import { processStreams, type Streams } from '../streams.ts';
import { applyCommand, catalogCommand } from './catalog.ts';
import {
  activateCommand,
  deactivateCommand,
  pauseCommand,
  resumeCommand,
  unlockCommand,
  wakeCommand,
} from './controls.ts';
import { endCommand, moveCommand, retryCommand, skipCommand } from './conversations.ts';
import { eraseCommand, resendCommand } from './dead-letters.ts';
import { receiveCommand, sendCommand } from './messages.ts';
import { blockedCommand, groupsCommand, peekCommand, queuesCommand, setAsideCommand } from './queues.ts';
import { historyCommand, peersCommand, showCommand, statusCommand } from './show.ts';
import { tailCommand } from './tail.ts';
import { whyCommand } from './why.ts';

export const commandGroups: Record<string, CommandDefinition[]> = {
  'Catalog and messages:': [applyCommand, catalogCommand, sendCommand, receiveCommand, statusCommand],
  'Inspection:': [
    whyCommand,
    queuesCommand,
    groupsCommand,
    blockedCommand,
    peekCommand,
    tailCommand,
    showCommand,
    historyCommand,
    setAsideCommand,
    peersCommand,
  ],
  'Queues:': [pauseCommand, resumeCommand, wakeCommand, unlockCommand, activateCommand, deactivateCommand],
  'Conversations:': [retryCommand, skipCommand, resendCommand, endCommand, moveCommand, eraseCommand],
};

/** Adds the commands that call a running broker. */
export function addOperatorCommands(program: Command, streams: Streams = processStreams): Command {
  for (const [heading, definitions] of Object.entries(commandGroups)) {
    for (const definition of definitions) program.addCommand(createCommand(definition, streams).helpGroup(heading));
  }
  return program;
}
