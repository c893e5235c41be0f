import { type Connection, serve } from 'parley-broker';
import * as z from 'zod';
import { boxOffice, inventory, report, restock, settlement } from './services.ts';

export const SEAT_CENTS = 4500;
const SALE_TIMEOUT_MS = 5 * 60_000;

export interface Office {
  name: string;
  concert: string;
  seatsPerRequest: number;
}

/** Each office has its own group. Replies are queued there, and the group's state lists the seats that it sold. */
const getOfficeGroup = (office: Office): string => `${office.concert}/${office.name}`;
const officeState = z.object({ sold: z.array(z.int()).default([]) });

/** Sends Inventory a request for seats. Once this returns the request is durable, even if the office closes. */
export async function requestSeats(connection: Connection, office: Office): Promise<void> {
  await connection
    .as(boxOffice)
    .conversation(inventory, restock, { group: getOfficeGroup(office), targetGroup: office.concert })
    .send('RequestSeats', { seats: office.seatsPerRequest });
}

/** Sells the granted seats and requests more, until the concert is sold out. Returns the seats that the office sold. */
export async function sellSeats(connection: Connection, office: Office): Promise<number[]> {
  const controller = new AbortController();

  const handler = serve(boxOffice, {
    state: officeState,

    // The sale, its report and the next request commit together, so a crash here loses no seat and sells none twice.
    SeatsGranted({ body }, ctx) {
      const seats = Array.from({ length: body.count }, (_, index) => body.from + index);
      ctx.state.sold.push(...seats);
      ctx
        .begin(settlement, report, { targetGroup: office.concert, end: true })
        .send('Sales', { office: office.name, seats, cents: seats.length * SEAT_CENTS });
      ctx.reply('RequestSeats', { seats: office.seatsPerRequest });
    },

    SoldOut(_, ctx) {
      ctx.end();
      controller.abort('sold out');
    },
  });

  const timer = setTimeout(() => controller.abort(), SALE_TIMEOUT_MS);
  const worker = handler.work(connection, { group: getOfficeGroup(office), signal: controller.signal });
  await worker.done.finally(() => clearTimeout(timer));
  if (controller.signal.reason !== 'sold out')
    throw new Error(`${office.name} timed out after ${SALE_TIMEOUT_MS} ms. Is Inventory activated?`);

  const state = await connection.queue(boxOffice).state(getOfficeGroup(office), officeState);
  return state?.sold ?? [];
}
