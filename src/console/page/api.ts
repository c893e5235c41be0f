import { CONSOLE_METHODS, CONSOLE_PATH, type ConsoleApi } from '../api.ts';

const TOKEN_STORAGE_KEY = 'parley-token';

/**
 * Moves the token from the URL fragment, which browsers never send to a server, to `localStorage`, where other tabs on
 * this port can read it. Returns false if the URL has no token.
 */
export function storeTokenFromUrl(): boolean {
  const token = /^#token=([\w-]+)$/.exec(location.hash)?.[1];
  if (token === undefined) return false;
  localStorage.setItem(TOKEN_STORAGE_KEY, token);
  history.replaceState(null, '', '#/');
  return true;
}

async function callMethod(name: string, ...args: unknown[]): Promise<unknown> {
  const response = await fetch(`${CONSOLE_PATH}/calls/${name}`, {
    method: 'POST',
    headers: {
      'content-type': 'application/json',
      authorization: `Bearer ${localStorage.getItem(TOKEN_STORAGE_KEY) ?? ''}`,
    },
    body: JSON.stringify(args),
  }).catch((cause) => {
    throw new Error('No response. Is the command that serves this console still running?', { cause });
  });
  const body = await response.json();
  if (!response.ok) throw new Error(body.detail);
  return body;
}

export const api = Object.fromEntries(
  ['about', ...CONSOLE_METHODS].map((name) => [name, (...args: unknown[]) => callMethod(name, ...args)]),
) as unknown as ConsoleApi;
