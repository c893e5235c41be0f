/** The API's URL on the emulator at `endpoint`. The stack's `Url` output names a real AWS host. */
export function getEmulatorApiUrl(endpoint: string, { ApiId, Stage }: Record<string, string> = {}): string {
  return `${endpoint}/_aws/execute-api/${ApiId}${Stage === '$default' ? '' : `/${Stage}`}`;
}
