import { createHash, randomBytes } from 'node:crypto';
import { expect } from 'vitest';
import { buildMessages } from '../../../test-support/builders.ts';
import { createRange } from '../../../test-support/ranges.ts';
import type { CaseRegistrar } from '../suite.ts';

const MiB = 1024 * 1024;
/** Builds the text of an incompressible JSON string of `bytes` bytes. */
const buildRandomBody = (bytes) =>
  `"${randomBytes(bytes)
    .toString('base64')
    .slice(0, bytes - 2)}"`;
/** Bodies are compared by hash, so that a failure does not print megabytes. */
const hashText = (text) => createHash('sha256').update(text).digest('hex');
const hashBodies = (received) => received.map(({ raw }) => hashText(raw));

export default (it: CaseRegistrar) => {
  it('delivers a body just under the request limit, in both directions', async (context) => {
    const { shop, stock } = await context.createServicePair();
    const body = buildRandomBody(4 * MiB - 1024);
    await shop.begin(stock, { messages: [{ body }] });
    await (await stock.receiveBatch()).rollback();

    const locked = await stock.receiveBatch();
    expect(hashBodies(locked.messages)).toEqual([hashText(body)]);
    await locked.commit({ actions: [locked.endpoint.buildSendAction([{ body }])] });
    expect(hashBodies(await shop.receiveAndCommit(1))).toEqual([hashText(body)]);
  });

  it('keeps the order of bodies below and above the size of one record', async (context) => {
    const { stock, initiator } = await context.openConversation();
    const bodies = [10, 60_000, 130_000, 10, 390_000, 410_000].map(buildRandomBody);
    bodies.push(`"${'界'.repeat(140_000)}"`, `"${'\\"'.repeat(150_000)}"`);
    for (const body of bodies) await initiator.send([{ body }]);
    await initiator.send(bodies.map((body) => ({ body })));
    expect(hashBodies(await stock.receiveAndCommit(16))).toEqual([...bodies, ...bodies].map(hashText));
  });

  it("closes a batch before it exceeds Lambda's 6 MB payload limit", async (context) => {
    const { stock, initiator } = await context.openConversation();
    const bodies = createRange(3).map(() => buildRandomBody(2.2 * MiB));
    for (const body of bodies) await initiator.send([{ body }]);

    const locked = await stock.receiveBatch({ max: 3 });
    expect(locked.messages.length).toBeLessThan(3);
    await locked.commit();
    expect(hashBodies([...locked.messages, ...(await stock.receiveAndCommit(3 - locked.messages.length))])).toEqual(
      bodies.map(hashText),
    );
  });

  it('accepts a maximum-size request across the maximum number of conversations', async (context) => {
    const { shop, stock } = await context.createServicePair();
    const bodies = createRange(32).map(() => buildRandomBody(127_000));
    await shop.transact(bodies.map((body) => ({ begin: { to: stock.name, messages: [{ body }] } })));
    expect(hashBodies(await stock.receiveAndCommit(32)).sort()).toEqual(bodies.map(hashText).sort());
  });

  it('keeps the rest of a large send while it is read one message at a time, and moved', async (context) => {
    const { stock, initiator, target } = await context.openConversation();
    const bodies = createRange(3).map(() => buildRandomBody(300_000));
    await initiator.send(bodies.map((body) => ({ body })));
    const first = await stock.receiveAndCommit(1);
    await target.move('elsewhere');
    await context.advanceTime(context.usesFakeClock ? '30d' : 0);
    expect(hashBodies([...first, ...(await stock.receiveAndCommit(2, { max: 1 }))])).toEqual(bodies.map(hashText));
  });

  it('returns a large undelivered body intact, and keeps its dead letter after the system message is read', async (context) => {
    const { shop, stock, initiator, target } = await context.openConversation();
    const body = buildRandomBody(4 * MiB - 1024);
    await initiator.send([{ body }]);
    await target.end();

    const [undelivered] = await shop.receiveAndCommit(2);
    expect(hashText(`"${undelivered.body.body}"`)).toBe(hashText(body));
    await initiator.end();
    await context.advanceTime(context.usesFakeClock ? '1y' : 0);
    expect(hashText((await stock.waitForDeadLetters(1))[0].body)).toBe(hashText(body));
  });

  it('pushes a large body to a function, and commits its large response', async (context) => {
    const { shop, stock } = await context.createServicePair();
    await stock.activate('push');
    const text = buildRandomBody(MiB);
    await shop.begin(stock, { messages: buildMessages({ text }) });
    expect(hashText((await shop.receiveBodies(1))[0].echo.text)).toBe(hashText(text));
  });

  it("keeps pages and batches of large dead letters within Lambda's 6 MB payload limit", async (context) => {
    const { shop, stock, initiator, target } = await context.openConversation();
    const bodies = createRange(3).map(() => buildRandomBody(2.2 * MiB));
    for (const body of bodies) await initiator.send([{ body }]);
    await target.end();

    expect((await stock.waitForDeadLetters(3)).map(({ body }) => hashText(body))).toEqual(bodies.map(hashText));
    expect((await stock.admin.setAside(stock.queue)).messages.length).toBeLessThan(3);
    expect((await shop.receiveBatch({ max: 10 })).messages.length).toBeLessThan(3);
  });

  it('expires one body of a large send, and delivers the others intact', async (context) => {
    const types = { Quote: { sentBy: 'initiator', expiresAfter: 1 }, Order: { sentBy: 'initiator' } };
    const { shop, stock } = await context.createServicePair({ types });
    const messages = ['Order', 'Quote', 'Order'].map((type) => ({ type, body: buildRandomBody(500_000) }));
    await shop.begin(stock, { messages });
    await context.advanceTime(1);

    expect(hashText(`"${(await shop.receiveBodies(1))[0].body}"`)).toBe(hashText(messages[1].body));
    await context.advanceTime(context.usesFakeClock ? '1d' : 0);
    expect(hashBodies(await stock.receiveAndCommit(2))).toEqual([
      hashText(messages[0].body),
      hashText(messages[2].body),
    ]);
  });
};
