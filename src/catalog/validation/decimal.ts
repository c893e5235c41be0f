/** An exact decimal number: `sign × digits × 10^exponent`, with no zero at either end of `digits`. */
export interface Decimal {
  sign: -1 | 0 | 1;
  digits: string;
  exponent: number;
}

/** A double is converted through its shortest decimal representation, so 0.1 is exactly one tenth. */
export function toDecimal(number: string | number | bigint): Decimal {
  const [mantissa = '', exponentText = '0'] = String(number).split(/e/i);
  const [integer = '', fraction = ''] = mantissa.split('.');
  const padded = (integer + fraction).replace(/^-?0*/, '');
  let length = padded.length;
  while (padded[length - 1] === '0') length--;
  if (length === 0) return { sign: 0, digits: '', exponent: 0 };
  const exponent = Number(exponentText) - fraction.length + padded.length - length;
  return { sign: integer.startsWith('-') ? -1 : 1, digits: padded.slice(0, length), exponent };
}

/** Returns a negative number, zero or a positive number if `a` is less than, equal to or greater than `b`. */
export function compareDecimals(a: Decimal, b: Decimal): number {
  if (a.sign !== b.sign) return a.sign - b.sign;
  const magnitudeDifference = a.digits.length + a.exponent - (b.digits.length + b.exponent);
  return a.sign * (magnitudeDifference || Number(a.digits > b.digits) - Number(a.digits < b.digits));
}

/** `step` must have been converted from a double. */
export function isMultiple(value: Decimal, step: Decimal): boolean {
  if (value.sign === 0) return true;
  const shift = value.exponent - step.exponent;
  // `step.digits` has at most 17 digits, so fewer than 64 factors of 2 or 5. A `shift` above 64 gives the same result.
  return shift >= 0 && (BigInt(value.digits) * 10n ** BigInt(Math.min(shift, 64))) % BigInt(step.digits) === 0n;
}
