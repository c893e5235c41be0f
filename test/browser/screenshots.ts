// `npm run screenshots` captures every view (empty and full, light and dark) in .cache/screenshots, and the README's
// image.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { testKit } from '../../src/testing.ts';
import { seedFailureScenario, startBoxOffice } from './box-office-fixture.ts';
import { launchChromium } from './chromium.ts';

const browser = await launchChromium();
const page = await browser.newPage({ viewport: { width: 1100, height: 480 }, locale: 'en-GB', timezoneId: 'UTC' });

async function openView(kit, address) {
  await page.goto('about:blank');
  await page.goto(`${kit.url}/console#/${address}`);
  await page.waitForFunction(() => document.querySelector('main') && !document.querySelector('.loading'));
}

async function captureScreenshots(name, fullPage = true) {
  for (const colorScheme of ['dark', 'light']) {
    await page.emulateMedia({ colorScheme });
    await page.screenshot({ path: `.cache/screenshots/${name}-${colorScheme}.png`, fullPage });
  }
}

async function captureViews(kit, state, addresses) {
  for (const address of addresses) {
    await openView(kit, address);
    await captureScreenshots(`${state}-${address.replaceAll('/', '-') || 'map'}`);
  }
}

const queueTabs = ['groups', 'stuck', 'waiting', 'set-aside'].map((tab) => `queues/Inventory/${tab}`);
const boxOfficeViews = [...queueTabs, 'groups/Inventory/gala', 'conversations/BoxOffice/order-1234'];

const emptyKit = await testKit();
await captureViews(emptyKit, 'empty', ['', 'queues', 'conversations', 'peers']).finally(() => emptyKit.close());

const kit = await startBoxOffice();
const downPeer = createServer((_, response) => response.writeHead(503).end('Service Unavailable'));
await once(downPeer.listen(0, '127.0.0.1'), 'listening');
try {
  await captureViews(kit, 'empty', boxOfficeViews);
  await seedFailureScenario(kit);
  await captureViews(kit, 'full', [
    '',
    'queues',
    'queues/Settlement',
    'conversations/BoxOffice/order-1207',
    ...boxOfficeViews,
  ]);
  await page.screenshot({ path: 'docs/console.png', fullPage: true });
  await page.getByRole('button', { name: 'End…' }).last().click();
  await captureScreenshots('full-confirmation', false);

  const peers = { west: { url: `http://127.0.0.1:${downPeer.address().port}` }, kiosk: {} };
  await kit.admin.applyCatalog({ peers, routes: { Touring: ['west'] } });
  const begin = { to: 'Touring', conversation: 'tour-1', contract: 'Restock', messages: [{ body: '{"seats":2}' }] };
  await kit.api.transact('BoxOffice', { actions: [{ begin }] });
  await kit.advance('2s');
  await captureViews(kit, 'full', ['peers', 'conversations/BoxOffice/tour-1']);
} finally {
  downPeer.close();
  await Promise.all([browser.close(), kit.close()]);
}
