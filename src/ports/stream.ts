import type { Key } from './store.ts';

/** The change stream's notification of a write whose item had `activationMarker` set: the group at `key` needs a reader. */
export interface ActivationMarker {
  queue: string;
  key: Key;
}
