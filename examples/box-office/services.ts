import { contract, service } from 'parley-broker';
import * as z from 'zod';

const seat = z.int().min(1);

/** An office requests seats to sell. */
export const restock = contract('Restock', {
  RequestSeats: {
    sentBy: 'initiator',
    body: z.object({ seats: z.int().min(1) }),
    replies: ['SeatsGranted', 'SoldOut'],
  },
  SeatsGranted: { sentBy: 'target', body: z.object({ from: seat, count: z.int().min(1) }) },
  SoldOut: { sentBy: 'target' },
});

/** An office reports its sales. There is no reply. */
export const report = contract('Report', {
  Sales: { sentBy: 'initiator', body: z.object({ office: z.string(), seats: z.array(seat), cents: z.int().min(0) }) },
});

export const boxOffice = service('BoxOffice', { initiates: [restock, report] });

/** Each concert is a group, whose state is its unsold seats. Offices can target only a concert that is on sale. */
export const inventory = service('Inventory', { accepts: [restock], targetGroups: 'existing' });

/** Each concert is a group here too, whose state is its sales totals. */
export const settlement = service('Settlement', { accepts: [report], targetGroups: 'named' });

export const services = [boxOffice, inventory, settlement];
