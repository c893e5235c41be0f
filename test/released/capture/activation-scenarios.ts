import type { ScenarioRunner } from './scenario-runner.ts';

/** The targets of the captured activations. `running` resolves once the target `running` has been invoked. */
export function createTargets(): { functions: object; running: Promise<void> } {
  const running = Promise.withResolvers<void>();
  const functions = {
    scheduled: () => ({ count: 0, error: 'First failure.' }),
    running(_, { parley: { signal } }) {
      running.resolve();
      return new Promise((resolve) => signal.addEventListener('abort', resolve));
    },
  };
  return { functions, running: running.promise };
}

/** Leaves a reader running, so `host.settle()` does not resolve after this. */
export async function createActivations(runner: ScenarioRunner, running: Promise<void>): Promise<void> {
  const { admin, ports, settle } = runner.host;
  const schedule = { cron: '0 3 * * *', timezone: 'Europe/Paris', for: '1h' };
  await admin.setActivation('Scheduled', { target: 'scheduled', schedule });
  await runner.beginConversation('scheduled', { to: 'Scheduled' });
  await admin.wake('Scheduled');

  // No function has this name, so the activation stalls.
  await admin.setActivation('Stalled', { target: 'stalled', mode: 'pull', maxReaders: 3, max: 10, timeout: '1m' });
  await runner.beginConversation('stalled', { to: 'Stalled' });

  await admin.setActivation('Starting', { target: 'starting' });
  await admin.setActivation('Running', { target: 'running' });
  await settle();

  // The sender claims a slot and locks the group, but the reader never starts.
  const { initiator } = await runner.beginConversation('readerStarting', { to: 'Starting', messages: [] });
  const sender = runner.createBroker({ startsReaders: true, invoke: { ...ports.invoke, reader: async () => {} } });
  await runner.runAction(initiator, 'send', { messages: [{ type: 'Note', body: '"first"' }] }, sender.api);
  await settle();

  await runner.beginConversation('readerRunning', { to: 'Running' });
  await running;
}
