import * as z from 'zod';
import { contract, messageType, service } from '../../../src/catalog/define.ts';

const receipt = messageType({ body: z.object({ id: z.string() }) });

export const restock = contract('Restock', {
  RequestSeats: {
    sentBy: 'initiator',
    body: z.object({ seats: z.int().min(1).default(1) }),
    replies: ['SeatsGranted', 'SoldOut'],
  },
  SeatsGranted: { sentBy: 'target', body: z.object({ from: z.int(), count: z.int() }) },
  SoldOut: { sentBy: 'target' },
});
export const report = contract('Report', {
  Sales: { sentBy: 'initiator', format: 'text' },
  Receipt: { ...receipt, sentBy: 'any' },
});

export const boxOffice = service('BoxOffice', { initiates: [restock, report] });
export const inventory = service('Inventory', {
  accepts: [restock, { contract: report, from: [boxOffice], queue: { name: 'nightly', retention: '7d' } }],
  targetGroups: 'existing',
});
