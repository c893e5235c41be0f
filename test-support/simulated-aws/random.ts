/** A seeded pseudorandom generator (sfc32). */
export class Random {
  #a: number;
  #b = 0x9e3779b9;
  #c: number;
  #counter = 1;

  constructor(seed: number) {
    this.#a = seed | 0;
    this.#c = Math.floor(seed / 2 ** 32);
    // Discards the first outputs, which are correlated for adjacent seeds.
    for (let round = 0; round < 16; round++) this.next();
  }

  /** In [0, 1). */
  readonly next = (): number => {
    const result = (this.#a + this.#b + this.#counter++) | 0;
    this.#a = this.#b ^ (this.#b >>> 9);
    this.#b = (this.#c + (this.#c << 3)) | 0;
    this.#c = (((this.#c << 21) | (this.#c >>> 11)) + result) | 0;
    return (result >>> 0) / 2 ** 32;
  };

  chance(probability: number): boolean {
    return probability > 0 && this.next() < probability;
  }

  uniform(low: number, high: number): number {
    return low + this.next() * (high - low);
  }

  /** Both bounds are included. */
  int(low: number, high: number): number {
    return Math.floor(this.uniform(low, high + 1));
  }

  /** Equally likely in each order of magnitude, so that both close races and long waits occur. */
  logUniform(low: number, high: number): number {
    return low * (high / low) ** this.next();
  }

  /** Log-normal with this median and 99th percentile, capped at about the 99.975th percentile. */
  logNormal([p50, p99]: readonly [number, number]): number {
    const normal = Math.sqrt(-2 * Math.log(1 - this.next())) * Math.cos(2 * Math.PI * this.next());
    return p50 * (p99 / p50) ** Math.min(normal / 2.326, 1.5);
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.int(0, choices.length - 1)] as T;
  }
}
