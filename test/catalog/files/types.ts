import { expectTypeOf } from 'vitest';
import {
  type BodyInput,
  type BodyOutput,
  type ContractDefinition,
  catalogOf,
  contract,
  type RepliesTo,
  type SentBy,
  type TypeSpecByName,
} from '../../../src/catalog/define.ts';
import { boxOffice, inventory, type report, type restock } from './box-office.ts';

type Restock = typeof restock;
type Report = typeof report;

expectTypeOf<SentBy<Restock, 'target'>>().toEqualTypeOf<'SeatsGranted' | 'SoldOut'>();
expectTypeOf<SentBy<(typeof inventory.accepts)[number], 'initiator'>>().toEqualTypeOf<
  'RequestSeats' | 'Sales' | 'Receipt'
>();
expectTypeOf<SentBy<ContractDefinition, 'target'>>().toEqualTypeOf<string>();
expectTypeOf<(typeof boxOffice.accepts)[number]>().toBeNever();
expectTypeOf<BodyInput<TypeSpecByName<Restock, 'RequestSeats'>>>().toEqualTypeOf<{ seats?: number | undefined }>();
expectTypeOf<BodyOutput<TypeSpecByName<Restock, 'RequestSeats'>>>().toEqualTypeOf<{ seats: number }>();
expectTypeOf<BodyOutput<TypeSpecByName<Restock, 'SoldOut'>>>().toBeNull();
expectTypeOf<BodyOutput<TypeSpecByName<Report, 'Sales'>>>().toEqualTypeOf<string>();
expectTypeOf<BodyOutput<TypeSpecByName<Report, 'Receipt'>>>().toEqualTypeOf<{ id: string }>();
expectTypeOf<RepliesTo<TypeSpecByName<Restock, 'RequestSeats'>>>().toEqualTypeOf<'SeatsGranted' | 'SoldOut'>();

catalogOf([inventory, boxOffice]);

// @ts-expect-error A reply is a type of the same contract.
contract('C', { Ask: { sentBy: 'initiator', replies: ['Answr'] }, Answer: { sentBy: 'target' } });
// @ts-expect-error There is no such side.
contract('C', { Ask: { sentBy: 'caller' } });
