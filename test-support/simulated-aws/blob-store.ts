import type { BlobStore } from '../../src/ports/store.ts';
import { simulateCall } from './calls.ts';
import type { FaultInjector } from './fault-injector.ts';

/**
 * S3 on a virtual clock. It is strongly consistent, and its requests and responses have the same faults as the store's.
 */
export class SimulatedBlobStore implements BlobStore {
  readonly texts = new Map<string, string>();
  readonly #faults: FaultInjector;

  constructor(faults: FaultInjector) {
    this.#faults = faults;
  }

  put(id: string, text: string): Promise<void> {
    return this.#simulateCall(() => void this.texts.set(id, text));
  }

  get(id: string): Promise<string | undefined> {
    return this.#simulateCall(() => this.texts.get(id));
  }

  delete(id: string): Promise<void> {
    return this.#simulateCall(() => void this.texts.delete(id));
  }

  #simulateCall<T>(operation: () => T): Promise<T> {
    return simulateCall(this.#faults, 'blob', (respond, serviceMs) =>
      this.#faults.scheduler.schedule(serviceMs, () => respond(operation())),
    );
  }
}
