/** Returns the integers from 1 to `count`. */
export function createRange(count: number): number[] {
  return Array.from({ length: count }, (_, index) => index + 1);
}

/** Returns the integers from 0 to `length - 1`. */
export function createIndexRange(length: number): number[] {
  return Array.from({ length }, (_, index) => index);
}
