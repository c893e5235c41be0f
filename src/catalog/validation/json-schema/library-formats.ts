import { isHostname as hasHostnameSyntax, isIdn } from '@hyperjump/json-schema-formats';

// Named exports let a bundler omit the rest of the library.
export { isIdn, isIdnEmail, isIri, isIriReference, isUriTemplate } from '@hyperjump/json-schema-formats';

/** An RFC 1123 host name whose Punycode labels are valid IDNA labels. */
export function isHostname(text: string): boolean {
  if (text.length > 253 || !hasHostnameSyntax(text)) return false;
  return text.split('.').every((label) => !/^xn--/i.test(label) || isIdn(label));
}
