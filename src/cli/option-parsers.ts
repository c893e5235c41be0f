import { InvalidArgumentError } from 'commander';

export function parseNonNegativeInteger(text: string): number {
  if (/^\d{1,15}$/.test(text)) return Number(text);
  throw new InvalidArgumentError(`${JSON.stringify(text)} is not a non-negative integer.`);
}

export function parsePort(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError('Expected a port number from 0 to 65535.');
}

export function parseUrl(text: string): string {
  if (/^https?:\/\//i.test(text) && URL.canParse(text)) return text;
  throw new InvalidArgumentError('Expected a URL such as http://127.0.0.1:8000.');
}

export function parseNonBlank(text: string): string {
  if (text.trim() === '') throw new InvalidArgumentError('The value is empty.');
  return text;
}
