import { setFlagsFromString } from 'node:v8';

/**
 * V8 sizes its heap by the machine's memory, so a busy host that holds 30 MB would come to take 400. These two settings
 * are read at each collection, and neither caps the heap. They hold for the whole process, so `startHost` leaves them
 * to the program that owns it.
 */
export function limitHeapGrowth(): void {
  setFlagsFromString('--heap-growing-percent=50');
  setFlagsFromString('--semi-space-growth-factor=1');
}
