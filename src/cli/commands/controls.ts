import type { ActivationInput, Schedule } from '../../protocol/activation.ts';
import { quoteText } from '../../protocol/errors.ts';
import type { CommandDefinition } from '../command-definition.ts';
import { parseNonNegativeInteger } from '../option-parsers.ts';
import { CommandError } from '../output.ts';
import { formatTime } from '../tables.ts';

export const pauseCommand: CommandDefinition<object> = {
  usage: 'pause <queue>',
  summary: 'stop delivering from a queue; sends still succeed',
  examples: ['pause inventory'],
  async run({ admin, output }, _, queue) {
    await admin.pause(queue);
    await output.printResult({ queue, paused: true }, `Paused ${queue}. It takes effect on readers within 5 s.`);
  },
};

export const resumeCommand: CommandDefinition<object> = {
  usage: 'resume <queue>',
  summary: 'resume delivery from a paused queue',
  examples: ['resume inventory'],
  async run({ admin, output }, _, queue) {
    await admin.resume(queue);
    await output.printResult({ queue, paused: false }, `Resumed ${queue}.`);
  },
};

export const wakeCommand: CommandDefinition<object> = {
  usage: 'wake <queue>',
  summary: "start a queue's readers now, ignoring its schedule and any activation backoff",
  examples: ['wake nightly', 'wake _peer.west'],
  async run({ admin, output }, _, queue) {
    await admin.wake(queue);
    await output.printResult({ queue }, `Woke ${queue}.`);
  },
};

export const unlockCommand: CommandDefinition<{ group?: string }> = {
  usage: 'unlock <queue>',
  summary: "release a group's lock that an unresponsive reader holds",
  options: [['--group <name>', 'the group (required)']],
  confirms: true,
  examples: ['unlock inventory --group concert-42'],
  async run({ admin, output }, { group }, queue) {
    if (group === undefined)
      throw new CommandError(`--group is required. To list the locked groups: parley groups ${queue}`);
    const { lock } = await admin.group(queue, group);
    if (lock) {
      const warning = `A reader has held it since ${formatTime(lock.since)}. Its commit will be rejected, and its messages delivered again.`;
      await output.confirm(`Unlock group ${quoteText(group)}?`, warning);
    }
    const response = lock ? await admin.unlock(queue, group) : { unlocked: false };
    await output.printResult(
      response,
      response.unlocked ? `Unlocked ${quoteText(group)}.` : `No reader holds ${quoteText(group)}.`,
    );
  },
};

export const activateCommand: CommandDefinition<
  Partial<Omit<ActivationInput, 'schedule'> & Schedule> & { schedule: boolean }
> = {
  usage: 'activate <queue>',
  summary: 'set or update the activation that runs when a queue has messages',
  details:
    'Omitted options keep their values. If a CDK stack defines the activation, its next change to it overwrites yours.',
  options: [
    [
      '--target <function>',
      "a Lambda function's name or ARN, which the broker must be allowed to invoke; on the embedded host, a hosted handler",
    ],
    ['--mode <mode>', 'push or pull'],
    ['--max-readers <count>', 'the maximum number of concurrent readers', parseNonNegativeInteger],
    ['--max <count>', 'the maximum number of messages in one pushed batch', parseNonNegativeInteger],
    ['--timeout <duration>', "the target's own timeout"],
    ['--cron <expression>', 'let messages accumulate, and drain the queue on this schedule'],
    ['--timezone <name>', 'the time zone of --cron'],
    ['--for <duration>', 'the maximum duration of each scheduled window'],
    ['--no-schedule', 'remove the schedule'],
  ],
  examples: ['activate inventory --max-readers 16', 'activate nightly --target Reports --cron "0 2 * * *" --for 1h'],
  async run({ admin, output }, options, queue) {
    const { activation: current } = await admin.queue(queue);
    const pickOptions = <Key extends keyof typeof options>(...keys: Key[]): object =>
      Object.fromEntries(keys.flatMap((key) => (options[key] === undefined ? [] : [[key, options[key]]])));
    if (!current && options.target === undefined)
      throw new CommandError(`Queue ${queue} has no activation yet, so --target is required.`);
    const scheduleFields = { ...(options.schedule && current?.schedule), ...pickOptions('cron', 'timezone', 'for') };
    const schedule = Object.keys(scheduleFields).length > 0 ? scheduleFields : undefined;
    const activation = {
      ...current,
      ...pickOptions('target', 'mode', 'maxReaders', 'max', 'timeout'),
      schedule,
    } as ActivationInput;
    await admin.setActivation(queue, activation);
    await output.printResult({ queue, activation }, `Queue ${queue} now starts ${activation.target}.`);
  },
};

export const deactivateCommand: CommandDefinition<object> = {
  usage: 'deactivate <queue>',
  summary: "remove a queue's activation",
  confirms: true,
  examples: ['deactivate inventory'],
  async run({ admin, output }, _, queue) {
    const { activation } = await admin.queue(queue);
    if (activation) {
      await output.confirm(
        `Remove the activation of ${queue}?`,
        `It is ${JSON.stringify(activation)}. To stop it temporarily, pause the queue.`,
      );
      await admin.removeActivation(queue, { target: activation.target });
    }
    await output.printResult({ queue }, `Queue ${queue} has no activation.`);
  },
};
