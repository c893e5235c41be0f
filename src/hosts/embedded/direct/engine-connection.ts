import { createDynamoHttpClient } from '../../../adapters/dynamodb/http-client.ts';
import type { CommandSender } from '../../../adapters/dynamodb/store.ts';
import { getErrorMessage } from '../../../protocol/errors.ts';
import { callHost } from '../host-client.ts';
import type { StorageAddress } from '../storage/address.ts';

/** Sends to a host's engine. After a command gets no response, the next one first asks the host for the address. */
export class EngineConnection {
  address: StorageAddress;
  readonly #base: URL;
  #client: ReturnType<typeof createDynamoHttpClient>;
  #isAddressStale = false;
  #resolving: Promise<void> | undefined;

  constructor(base: URL, address: StorageAddress) {
    this.#base = base;
    this.address = address;
    this.#client = createDynamoHttpClient(address.dynamodb);
  }

  async send(command: Parameters<CommandSender['send']>[0]): Promise<unknown> {
    if (this.#isAddressStale) {
      this.#resolving ??= this.#resolveAddress();
      await this.#resolving;
    }
    const client = this.#client;
    try {
      return await client.send(command);
    } catch (error) {
      const { $metadata } = error as { $metadata?: { httpStatusCode?: number } };
      if (client === this.#client && $metadata?.httpStatusCode === undefined) this.#isAddressStale = true;
      throw error;
    }
  }

  async #resolveAddress(): Promise<void> {
    try {
      const address = await callHost<StorageAddress>(this.#base, 'storage');
      if (address.dynamodb !== this.address.dynamodb) {
        await this.#client.close();
        this.#client = createDynamoHttpClient(address.dynamodb);
      }
      this.address = address;
      this.#isAddressStale = false;
    } catch (cause) {
      // With `$metadata` and no status, the store classifies it as it does any command that got no response.
      const message = `The embedded host at ${this.#base.origin} is not available. ${getErrorMessage(cause)}`;
      throw Object.assign(new Error(message, { cause }), { $metadata: {} });
    } finally {
      this.#resolving = undefined;
    }
  }
}
