import { randomUUID } from 'node:crypto';
import type { Connection } from 'parley-broker';
import { type Office, requestSeats, sellSeats } from './office.ts';
import { inventory } from './services.ts';

export interface BoxOfficeOptions {
  /** Default: 200. */
  offices?: number;
  /** Default: 1,000. */
  seats?: number;
  /** Default: `console.log`. */
  log?(line: string): void;
}

export interface BoxOfficeResult {
  concert: string;
  seats: number;
  sold: number;
  /** The seats sold by offices that were closed when their first reply arrived. */
  soldOnReopening: number;
}

/** Puts a new concert on sale and runs all offices concurrently. Throws unless each seat was sold exactly once. */
export async function runBoxOffice(connection: Connection, options: BoxOfficeOptions = {}): Promise<BoxOfficeResult> {
  const { offices: officeCount = 200, seats = 1000, log = console.log } = options;
  const startedAt = performance.now();
  const concert = `concert-${randomUUID().slice(0, 8)}`;
  const offices = Array.from(
    { length: officeCount },
    (_, index): Office => ({ name: `office-${index + 1}`, concert, seatsPerRequest: 2 + (index % 5) }),
  );
  const closingOffices = offices.filter((_, index) => index % 10 === 0);
  const openOffices = offices.filter((office) => !closingOffices.includes(office));

  await connection.queue(inventory).setState(concert, { left: seats });
  log(`${seats} seats for ${concert} go on sale at ${officeCount} box offices.`);
  log(
    `Each requests seats from Inventory, which activates it. ${closingOffices.length} close before their reply arrives.`,
  );
  await Promise.all(offices.map((office) => requestSeats(connection, office)));

  const seatsSoldWhileOpen = await sellAtOffices(connection, openOffices);
  log(
    `The ${openOffices.length} that stay open sell ${seatsSoldWhileOpen.length} seats, requesting more until they receive "SoldOut".`,
  );
  const seatsSoldOnReopening = await sellAtOffices(connection, closingOffices);
  log(
    `The other ${closingOffices.length} reopen, find their replies waiting and sell ${seatsSoldOnReopening.length} more.`,
  );

  assertEachSoldOnce(seats, [...seatsSoldWhileOpen, ...seatsSoldOnReopening]);
  const seconds = ((performance.now() - startedAt) / 1000).toFixed(1);
  log(`Checked against the offices' state: each of the ${seats} seats was sold exactly once (${seconds} s).`);
  log("The offices' sales reports wait in Settlement's queue for its nightly run.");
  return {
    concert,
    seats,
    sold: seatsSoldWhileOpen.length + seatsSoldOnReopening.length,
    soldOnReopening: seatsSoldOnReopening.length,
  };
}

async function sellAtOffices(connection: Connection, offices: Office[]): Promise<number[]> {
  const seatsByOffice = await Promise.all(offices.map((office) => sellSeats(connection, office)));
  return seatsByOffice.flat();
}

export function assertEachSoldOnce(seats: number, sold: number[]): void {
  const unsold = new Set(Array.from({ length: seats }, (_, index) => index + 1));
  for (const seat of sold) {
    if (!unsold.delete(seat)) throw new Error(`Seat ${seat} was sold twice, or does not exist.`);
  }
  for (const seat of unsold) throw new Error(`Seat ${seat} was never sold.`);
}
