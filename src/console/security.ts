import { hash, timingSafeEqual } from 'node:crypto';
import type { MiddlewareHandler } from 'hono';
import { secureHeaders } from 'hono/secure-headers';
import { ParleyError } from '../protocol/errors.ts';

// The loopback listener has already rejected requests with a foreign Host or Origin.

const SELF = ["'self'"];
const NONE = ["'none'"];

/**
 * The page can run only its own script and call only its own server, cannot create HTML from strings, and cannot be
 * framed.
 */
export const securityHeaders: MiddlewareHandler = secureHeaders({
  contentSecurityPolicy: {
    defaultSrc: NONE,
    scriptSrc: SELF,
    styleSrc: SELF,
    imgSrc: SELF,
    connectSrc: SELF,
    baseUri: NONE,
    formAction: NONE,
    frameAncestors: NONE,
    requireTrustedTypesFor: ["'script'"],
    trustedTypes: NONE,
  },
  xFrameOptions: 'DENY',
  strictTransportSecurity: false,
});

const hashText = (text: string): Buffer => hash('sha256', text, 'buffer');

/** Accepts only requests from the console's own page, which must carry `token` if it is defined. */
export function requireConsolePage(token: string | undefined): MiddlewareHandler {
  return (c, next) => {
    // Another origin cannot send this content type without a CORS preflight, which this server does not handle.
    const isJson = c.req.header('content-type') === 'application/json';
    if (!isJson || (c.req.header('sec-fetch-site') ?? 'same-origin') !== 'same-origin') {
      throw new ParleyError('forbidden', 'The console accepts requests only from its own page.');
    }
    // The token is a header rather than a cookie, which a browser would send to every other port on this machine.
    const authorization = c.req.header('authorization') ?? '';
    if (token !== undefined && !timingSafeEqual(hashText(authorization), hashText(`Bearer ${token}`))) {
      throw new ParleyError(
        'forbidden',
        'The token is missing or invalid. Open the full link that "parley console" printed, which changes on each run.',
      );
    }
    return next();
  };
}
