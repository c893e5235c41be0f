import type { AdminApi } from '../protocol/admin-api.ts';

export const CONSOLE_PATH = '/console';

/** The admin methods that the page may call. None of them changes the catalog or an activation. */
export const CONSOLE_METHODS = [
  'catalog',
  'queues',
  'queue',
  'groups',
  'group',
  'blocked',
  'peek',
  'setAside',
  'why',
  'inspect',
  'history',
  'peers',
  'pause',
  'resume',
  'retry',
  'retryAll',
  'skip',
  'end',
  'resend',
  'eraseMessage',
] as const satisfies readonly (keyof AdminApi)[];

/** The broker that the page is connected to, and its polling interval. */
export interface ConsoleInfo {
  broker: string;
  refreshMs: number;
}

export type ConsoleApi = Pick<AdminApi, (typeof CONSOLE_METHODS)[number]> & { about(): Promise<ConsoleInfo> };
