import { expect, test } from 'vitest';
import { testKit } from '../../src/testing.ts';
import { startHttpServer } from '../../test-support/http-server.ts';
import { spawnLocalHost, spawnScript } from '../../test-support/processes.ts';
import { createTempDirectory } from '../../test-support/temp-directory.ts';
import { expectCount, expectText, openPage, useTestKit } from './page-helpers.ts';

const catalog = { services: { Desk: {} } };

test('parley local prints a link that opens the console', async () => {
  const host = spawnLocalHost('--data', createTempDirectory(), '--app', 'examples/box-office/app.ts');
  const page = await openPage((await host.waitForOutput(/console is at (\S+)\n/))[1]);
  await expectText(page.getByRole('article', { name: 'Inventory' })).toContain('0 waiting');
});

test('parley console works only through the link that it printed', async () => {
  const kit = await useTestKit(testKit({ catalog }));
  const command = spawnScript('src/cli/main.ts', 'console', '--url', kit.url);
  const [, urlWithToken, urlWithoutToken] = await command.waitForOutput(/ is at ((\S+)#token=\S+)\n/);

  const page = await openPage(urlWithoutToken);
  await expectText(page.getByRole('alert')).toContain('Open the full link');
  await page.goto(urlWithToken);
  await expectText(page.getByRole('article', { name: 'Desk' })).toContain('0 waiting');
  expect(page.url()).toBe(`${urlWithoutToken}#/`);
  await page.reload();
  await expectText(page.getByRole('banner')).toContain(kit.url);
});

test('a page on another port can neither frame the console nor call it', async () => {
  const kit = await useTestKit(testKit({ catalog }));
  const otherOrigin = await startHttpServer((_, response) => {
    response.setHeader('content-type', 'text/html').end(`<iframe src="${kit.url}/console"></iframe>`);
  });

  const page = await openPage(otherOrigin.url);
  expect(page.frames().map((frame) => frame.url())).toEqual([page.url(), 'chrome-error://chromewebdata/']);
  await expectCount(page.frameLocator('iframe').locator('.brand')).toBe(0);

  await page.evaluate(async (url) => {
    const requestInit = { method: 'POST', body: '["Desk"]', headers: { 'content-type': 'application/json' } };
    await Promise.allSettled([fetch(url, requestInit), fetch(url, { ...requestInit, mode: 'no-cors' })]);
  }, `${kit.url}/console/calls/pause`);
  expect((await kit.admin.queue('Desk')).paused).toBe(false);
});
