import { expect, test } from 'vitest';
import { hasCurl, spawnProcess, spawnScript } from '../../test-support/processes.ts';
import { createTempDirectory } from '../../test-support/temp-directory.ts';

test.runIf(hasCurl)(
  'npm start runs the box office example and prints curl lines that work',
  async () => {
    const startScript = spawnScript('scripts/start.ts', '--port', '0', '--data', createTempDirectory());
    await startScript.waitForOutput(/Ctrl-C/, 200_000);
    expect(startScript.getOutput()).toContain('sold exactly once');

    const responses = [];
    for (const line of startScript.getOutput().match(/^curl .*/gm)) {
      const { output } = await spawnProcess('sh', ['-c', line], { env: { ...process.env, no_proxy: '127.0.0.1' } })
        .exited;
      responses.push(JSON.parse(output));
    }
    expect(responses).toMatchObject([
      { state: { left: 100 } },
      { sent: [{ sequence: 1 }] },
      { messages: [{ type: 'SeatsGranted', body: { from: 1, count: 4 } }] },
      { status: 'processed' },
    ]);
    expect((await startScript.sendSignal('SIGINT')).code).toBe(0);
  },
  240_000,
);
