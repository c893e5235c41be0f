export function isLoopback(hostname: string): boolean {
  return /^(localhost|127(\.\d{1,3}){3}|\[::1\])$/i.test(hostname);
}

/** An embedded host is at the root of a loopback address. An emulator's API has a path or a host name of its own. */
export function isEmbeddedHostUrl({ hostname, pathname }: URL): boolean {
  return isLoopback(hostname) && pathname === '/';
}
