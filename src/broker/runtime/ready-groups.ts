import type { GroupName } from '../../core/records/endpoint-types.ts';
import type { Ports } from '../../ports/ports.ts';

/** How long the result of an index query is reused. The index itself can lag by as much. */
const CANDIDATE_TTL_MS = 100;
/**
 * After losing a race for a group, a process picks randomly among the candidates of the highest priority for this long.
 */
const RANDOMIZE_MS = 5000;

export interface CandidateGroup {
  group: string;
  /** Its sort key in the ready index. */
  sort: string;
}

/** Queries a queue's ready index, and returns the waiting groups in delivery order. */
export type CandidateQuery = (isExcluded: (group: string) => boolean) => Promise<CandidateGroup[]>;

type ClockPorts = Pick<Required<Ports>, 'now' | 'random'>;

interface CandidatePool {
  candidates: CandidateGroup[];
  readAt: number;
  /** Groups that a receive in this process is scanning. */
  claimed: Set<string>;
  refilling?: Promise<boolean>;
  /** The lowest sort key of a group that this process made ready during the refill. */
  lowestNewSort?: string;
  randomizeUntil: number;
  emptyUntil?: number;
}

/** Shares each query of the ready index among this process's receives, and gives each receive a different group. */
export class ReadyGroups {
  readonly #ports: ClockPorts;
  readonly #pools = new Map<string, CandidatePool>();

  constructor(ports: ClockPorts) {
    this.#ports = ports;
  }

  /**
   * Claims the first group that is not in `tried`. Returns undefined only if a query that began after this call found
   * none.
   */
  async claimNext(queue: string, tried: Set<string>, query: CandidateQuery): Promise<string | undefined> {
    const pool = this.#getPool(queue);
    if (this.#ports.now() - pool.readAt > CANDIDATE_TTL_MS) pool.candidates = [];
    // A query that is already in flight may have missed what the caller has just sent.
    for (let mayBeStale = pool.refilling !== undefined; ; mayBeStale = false) {
      const group = this.#pickCandidate(pool, tried);
      if (group !== undefined) return group;
      const isOwnQuery = !pool.refilling;
      pool.refilling ??= this.#refillPool(pool, tried, query).finally(() => {
        pool.refilling = undefined;
      });
      const hasCandidates = await pool.refilling;
      if (!hasCandidates && (isOwnQuery || !mayBeStale)) return undefined;
    }
  }

  /** Whether a recent query found no group, and this process has made none ready since. */
  isKnownEmpty(queue: string): boolean {
    return (this.#pools.get(queue)?.emptyUntil ?? 0) > this.#ports.now();
  }

  /** Claims a group that the caller did not get from `claimNext`. */
  claim({ queue, group }: GroupName): void {
    this.#getPool(queue).claimed.add(group);
  }

  release({ queue, group }: GroupName): void {
    this.#getPool(queue).claimed.delete(group);
  }

  recordContention(queue: string): void {
    this.#getPool(queue).randomizeUntil = this.#ports.now() + RANDOMIZE_MS;
  }

  /** Invalidates the cached candidates if the group that became ready sorts before the last of them. */
  onGroupReady({ queue }: GroupName, sort: string): void {
    const pool = this.#pools.get(queue);
    if (!pool) return;
    pool.emptyUntil = undefined;
    if (pool.refilling && sort < (pool.lowestNewSort ?? '~')) pool.lowestNewSort = sort;
    if ((pool.candidates.at(-1)?.sort ?? '') > sort) pool.readAt = -Infinity;
  }

  #pickCandidate(pool: CandidatePool, tried: Set<string>): string | undefined {
    pool.candidates = pool.candidates.filter(({ group }) => !pool.claimed.has(group) && !tried.has(group));
    const band = pool.candidates[0]?.sort[0];
    const isRandomized = pool.randomizeUntil > this.#ports.now();
    const sameBandCount = isRandomized ? pool.candidates.filter(({ sort }) => sort[0] === band).length : 1;
    const [picked] = pool.candidates.splice(isRandomized ? Math.floor(this.#ports.random() * sameBandCount) : 0, 1);
    if (picked) pool.claimed.add(picked.group);
    return picked?.group;
  }

  async #refillPool(pool: CandidatePool, tried: Set<string>, query: CandidateQuery): Promise<boolean> {
    pool.lowestNewSort = undefined;
    const candidates = await query((group) => tried.has(group) || pool.claimed.has(group));
    pool.candidates = candidates;
    pool.readAt = (candidates.at(-1)?.sort ?? '') > (pool.lowestNewSort ?? '~') ? -Infinity : this.#ports.now();
    const isEmpty = candidates.length === 0 && pool.lowestNewSort === undefined && pool.claimed.size === 0;
    pool.emptyUntil = isEmpty ? this.#ports.now() + CANDIDATE_TTL_MS : undefined;
    return candidates.length > 0;
  }

  #getPool(queue: string): CandidatePool {
    return this.#pools.getOrInsertComputed(queue, () => ({
      candidates: [],
      readAt: 0,
      claimed: new Set(),
      randomizeUntil: 0,
    }));
  }
}
