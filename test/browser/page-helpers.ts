import { afterAll, beforeAll, expect, onTestFinished, vi } from 'vitest';
import { launchChromium } from './chromium.ts';

let browser;
beforeAll(async () => {
  browser = await launchChromium();
});
afterAll(() => browser?.close());

/** Closes the test kit when the test ends. Handlers fail on purpose in these tests, so `console.error` is silenced. */
export async function useTestKit(kitPromise) {
  const errorSpy = vi.spyOn(console, 'error').mockImplementation(() => {});
  const kit = await kitPromise;
  onTestFinished(() => kit.close().finally(() => errorSpy.mockRestore()));
  return kit;
}

/** Opens `url` in a new browser context. The test fails if the page throws or violates its content security policy. */
export async function openPage(url) {
  const context = await browser.newContext();
  const page = await context.newPage();
  const pageErrors = [];
  page.on('pageerror', (error) => pageErrors.push(error.message));
  page.on(
    'console',
    (line) =>
      /violates .*(script|style|img|connect|default)-src|Trusted/.test(line.text()) && pageErrors.push(line.text()),
  );
  onTestFinished(async () => {
    await context.close();
    expect(pageErrors).toEqual([]);
  });
  await page.goto(url);
  return page;
}

export const openView = (kit, address = '') => openPage(`${kit.url}/console#/${address}`);

/** Returns a polling assertion on the element's text, with whitespace collapsed. */
export const expectText = (locator) => expect.poll(async () => (await locator.innerText()).replace(/\s+/g, ' '));
export const expectCount = (locator) => expect.poll(() => locator.count());

/** Focuses `control` using only Tab, and presses Enter. */
export async function activateWithKeyboard(control) {
  const { keyboard } = control.page();
  await control.waitFor();
  for (let tabCount = 0; !(await control.evaluate((element) => element === document.activeElement)); tabCount++) {
    if (tabCount > 100) throw new Error(`Tab never reaches ${control}.`);
    await keyboard.press('Tab');
  }
  await keyboard.press('Enter');
}

export const getButton = (scope, name) => scope.getByRole('button', { name, exact: true });
export const getLink = (scope, name) => scope.getByRole('link', { name });
