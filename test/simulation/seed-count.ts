import { inject } from 'vitest';

/** `npm run test:thorough` runs `fullCount` seeds, and `npm test` the first fifth of them. */
export const scaleSeedCount = (fullCount: number): number => (inject('isThorough') ? fullCount : fullCount / 5);
