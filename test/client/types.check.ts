// Compiled by types.test.ts and never run. Each `@ts-expect-error` fails the check if its line compiles.
import { type Connection, contract, DEFAULT, rawJson, serve, service } from 'parley-broker';
import { expectTypeOf } from 'vitest';
import * as z from 'zod';

const restock = contract('Restock', {
  Request: { sentBy: 'initiator', body: z.object({ seats: z.int().default(1) }), replies: ['Granted', 'SoldOut'] },
  Granted: { sentBy: 'target', body: z.object({ count: z.int() }) },
  SoldOut: { sentBy: 'target' },
  Poster: { sentBy: 'target', format: 'binary' },
});
const audit = contract('Audit', { Line: { sentBy: 'initiator', format: 'text' } });
const auditor = service('Auditor', { accepts: [audit] });
const inventory = service('Inventory', { accepts: [restock], initiates: [audit] });
const office = service('Office', { initiates: [restock, DEFAULT] });

serve(inventory, {
  state: z.object({ left: z.int().default(0) }),
  Request(message, ctx) {
    expectTypeOf(message.body).toEqualTypeOf<{ seats: number }>();
    expectTypeOf(ctx.state).toEqualTypeOf<{ left: number }>();
    ctx.reply('Granted', { count: 1 });
    ctx.reply('Granted', rawJson('{"count":1}'));
    ctx.reply('SoldOut');
    ctx.reply('Poster', new Uint8Array());
    ctx.send('handle', 'Line', 'text');
    ctx.begin(auditor, audit).send('Line', 'text').end();
    ctx.begin('Elsewhere', audit);
    // @ts-expect-error the body is required
    ctx.reply('Granted');
    // @ts-expect-error the wrong body
    ctx.reply('Granted', { count: 'one' });
    // @ts-expect-error the type has no body
    ctx.reply('SoldOut', {});
    // @ts-expect-error the other side's type
    ctx.reply('Request', {});
    // @ts-expect-error another contract's type
    ctx.reply('Line', 'text');
    // @ts-expect-error the target does not accept it
    ctx.begin(office, audit);
    // @ts-expect-error this service does not initiate it
    ctx.begin(inventory, restock);
    // @ts-expect-error the wrong state
    ctx.state = { left: 'none' };
    // @ts-expect-error one of after and at
    ctx.timer({ after: 1, at: new Date() });
    ctx.state = null;
  },
  'parley.Timer': ({ body }) => expectTypeOf(body.name).toEqualTypeOf<string | null>(),
});

serve(auditor, { Line: (_, ctx) => expectTypeOf(ctx.state).toBeUnknown() });
// @ts-expect-error a handler is missing
serve(auditor, {});
// @ts-expect-error it never receives this
serve(auditor, { Line() {}, Lines() {} });

export async function checkClientTypes(connection: Connection): Promise<void> {
  const conversation = connection.as(office).conversation(inventory, restock);
  const reply = await conversation.request('Request', {});
  expectTypeOf(reply.type).toEqualTypeOf<'Granted' | 'SoldOut'>();
  if (reply.type === 'Granted') expectTypeOf(reply.body).toEqualTypeOf<{ count: number }>();

  const next = await conversation.receive();
  if (next?.type === 'Poster') expectTypeOf(next.body).toExtend<Uint8Array>();
  if (next?.type === 'parley.ReplyTimeout') expectTypeOf(next.body.about).toBeNumber();

  await conversation.sendAll([{ type: 'Request', body: { seats: 2 } }]);
  await connection.as(inventory).reopen('handle', restock).send('SoldOut');
  await connection.as(office).conversation('Anyone', DEFAULT).send('DEFAULT', [1]);
  // @ts-expect-error the other side's type
  await conversation.send('SoldOut');
  // @ts-expect-error the wrong body
  await conversation.sendAll([{ type: 'Request', body: { seats: 'two' } }]);
  // @ts-expect-error the target does not accept it
  connection.as(office).conversation(auditor, restock);
  // @ts-expect-error the other side's type
  await connection.as(office).reopen('handle', restock).send('SoldOut');

  const state = await connection.queue(inventory).state('group', z.object({ left: z.int() }));
  expectTypeOf(state).toEqualTypeOf<{ left: number } | null>();
}
