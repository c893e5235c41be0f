import { expect } from 'vitest';
import { expectError } from '../../../test-support/assertions.ts';
import { buildMessages } from '../../../test-support/builders.ts';
import { createRange } from '../../../test-support/ranges.ts';
import { SEAT_MESSAGE_TYPES } from '../fixture.ts';
import type { CaseRegistrar } from '../suite.ts';

export default (it: CaseRegistrar) => {
  const buildDocument = (context) => {
    const [contract, stock, queue] = ['Deal', 'Stock', 'stock'].map((prefix) => context.createUniqueName(prefix));
    const document = {
      contracts: { [contract]: SEAT_MESSAGE_TYPES },
      queues: { [queue]: { targetGroups: 'existing', maxAttempts: 3 } },
      services: { [stock]: { queue, contracts: [contract] } },
    };
    return { contract, stock, queue, document };
  };

  it('applies a document, returns it, and reports no change when it is applied again', async (context) => {
    const { admin } = context.targetBroker;
    const { stock, document } = buildDocument(context);
    const { changes } = await admin.applyCatalog(document);
    expect(changes).toContainEqual({ change: 'added', path: `services.${stock}` });

    expect(await admin.catalog()).toMatchObject(document);
    expect((await admin.applyCatalog(document)).changes).toEqual([]);
  });

  it('reports in a dry run the changes that it would make, and makes none', async (context) => {
    const { admin, api } = context.targetBroker;
    const { queue, stock, document } = buildDocument(context);
    const dryRunResult = await admin.applyCatalog(document, { dryRun: true });
    expect(dryRunResult.dryRun).toBe(true);
    expect(JSON.stringify(await admin.catalog())).not.toContain(stock);
    await expectError(api.receive(queue, {}), 'unknown_queue');

    expect((await admin.applyCatalog(document)).changes).toEqual(dryRunResult.changes);
  });

  it('sets no activation in a dry run', async (context) => {
    const { shop, stock } = await context.createServicePair();
    const queues = { [stock.queue]: { activation: { target: context.activationTargets.push } } };
    await stock.admin.applyCatalog({ queues }, { dryRun: true });
    await shop.begin(stock, { messages: buildMessages({}) });
    await context.advanceTime(2);
    await stock.expectMessages({ sequence: 1 });
  });

  it('merges concurrent documents by name, losing none', async (context) => {
    const { admin } = context.targetBroker;
    const names = createRange(5).map((n) => context.createUniqueName(`Team${n}`));
    const responses = await Promise.all(names.map((name) => admin.applyCatalog({ services: { [name]: {} } })));
    expect(new Set(responses.map(({ version }) => version)).size).toBe(5);
    expect(Object.keys((await admin.catalog()).services)).toEqual(expect.arrayContaining(names));
  });

  it('gives a service a queue of its own name', async (context) => {
    const { admin, api } = context.targetBroker;
    const name = context.createUniqueName('Solo');
    await admin.applyCatalog({ services: { [name]: {} } });
    expect(await api.receive(name, {})).toBeUndefined();
  });

  it('rejects a whole document, with the path of each validation error', async (context) => {
    const { admin } = context.targetBroker;
    const { contract, stock, queue, document } = buildDocument(context);
    const validService = context.createUniqueName('Fine');
    const invalidDocument = {
      contracts: {
        [contract]: {
          ...SEAT_MESSAGE_TYPES,
          Ask: { sentBy: 'initiator', replies: ['SoldOutt'], schema: { type: 'int' } },
        },
      },
      queues: document.queues,
      services: { [validService]: {}, [stock]: { queue, contracts: [`${contract}x`] } },
    };
    const { errors } = await expectError(admin.applyCatalog(invalidDocument), 'invalid_catalog');
    const findIssueMessage = (path) => errors.find((issue) => issue.path.startsWith(path))?.message;

    expect(findIssueMessage(`contracts.${contract}.Ask.replies`)).toContain('Did you mean "SoldOut"');
    expect(findIssueMessage(`contracts.${contract}.Ask.schema`)).toBeDefined();
    expect(findIssueMessage(`services.${stock}.contracts`)).toContain(`Did you mean "${contract}"`);
    expect(JSON.stringify(await admin.catalog())).not.toContain(validService);
  });

  it('names the path and the cause of each kind of validation error', async (context) => {
    const withMessageType = (entry) => ({ contracts: { C: { T: { sentBy: 'any', ...entry } } } });
    const withSchedule = (value) => ({ queues: { q: { activation: { target: 'f', schedule: value } } } });
    const invalidDocuments = [
      [{ service: {} }, /service/],
      [{ services: { 'two words': {} } }, /services.*two words.*letters/],
      [{ services: { _mine: {} } }, /services.*_mine/],
      [{ queues: { q: { onPoison: 'drop' } } }, /queues\.q\.onPoison.*quarantine/],
      [{ queues: { q: { retention: '1 fortnight' } } }, /queues\.q\.retention.*duration/],
      [{ queues: { q: { activation: { target: 'f', timeout: '15m' } } } }, /activation\.timeout/],
      [withMessageType({ sentBy: 'both' }), /T\.sentBy.*initiator/],
      [withMessageType({ expiresAfter: '5M' }), /T\.expiresAfter.*duration/],
      [withMessageType({ replyWithin: '30s' }), /replyWithin.*replies/],
      [withMessageType({ schema: { pattern: '(' } }), /T\.schema/],
      [withMessageType({ schema: { $ref: '#/$defs/missing' } }), /T\.schema/],
      [withMessageType({ format: 'xml', schema: '<xs:schema' }), /T\.schema/],
      [withMessageType({ format: 'binary', schema: { type: 'string' } }), /T\.schema/],
      [{ contracts: { C: { 'parley.End': { sentBy: 'any' } } } }, /parley\./],
      [withSchedule({ cron: '61 * * * *' }), /schedule\.cron/],
      [withSchedule({ cron: '0 2 * * *', timezone: 'Mars/Olympus' }), /schedule\.timezone.*Mars/],
    ];
    for (const [document, expectedPattern] of invalidDocuments) {
      const { errors } = await expectError(
        context.targetBroker.admin.applyCatalog(document, { dryRun: true }),
        'invalid_catalog',
      );
      expect(errors.map(({ path, message }) => `${path}: ${message}`).join('\n')).toMatch(expectedPattern);
    }
  });
};
