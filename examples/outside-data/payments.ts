import type { DatabaseSync } from 'node:sqlite';
import { contract, type Served, serve, service } from 'parley-broker';
import * as z from 'zod';

export const paying = contract('Paying', {
  Pay: { sentBy: 'initiator', body: z.object({ cents: z.int() }), replies: ['Paid'] },
  Paid: { sentBy: 'target', body: z.object({ paymentId: z.int() }) },
});
export const payments = service('Payments', { accepts: [paying] });
export const shop = service('Shop', { initiates: [paying] });

/** A service whose data is in a database that Parley's commit does not cover. */
export function servePayments(database: DatabaseSync): Served {
  database.exec('CREATE TABLE IF NOT EXISTS payments (id INTEGER PRIMARY KEY, message_id TEXT UNIQUE, cents INTEGER)');
  const insert = database.prepare('INSERT INTO payments (message_id, cents) VALUES (?, ?) ON CONFLICT DO NOTHING');
  const select = database.prepare('SELECT id FROM payments WHERE message_id = ?');

  return serve(payments, {
    Pay({ id, originalId, body }, ctx) {
      // A copy that an operator resent has a new id.
      const messageId = originalId ?? id;
      insert.run(messageId, body.cents);
      // Reply on a retry too: the earlier run's reply was never committed.
      ctx.reply('Paid', { paymentId: Number(select.get(messageId)?.id) });
    },
  });
}
