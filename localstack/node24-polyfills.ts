// The pinned LocalStack runs functions on Node 24. It parses the same syntax as Node 26, but lacks these built-ins.
const POLYFILL_SOURCE = `
for (const { prototype } of [Map, WeakMap]) {
  prototype.getOrInsertComputed ??= function (key, compute) {
    if (!this.has(key)) this.set(key, compute(key));
    return this.get(key);
  };
  prototype.getOrInsert ??= function (key, value) {
    return this.getOrInsertComputed(key, () => value);
  };
}`;

/** A value for `NODE_OPTIONS` that loads the polyfills before a function's code. */
export const NODE_24_OPTIONS = `--import=data:text/javascript,${encodeURIComponent(POLYFILL_SOURCE)}`;
