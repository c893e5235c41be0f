import * as peers from '../../protocol/peer-api.ts';
import { messageStatusSchema } from '../../protocol/responses.ts';
import type { Route } from './route.ts';

/** One route for each method of `PeerApi`. `{broker}` is the caller, so `/peers/{broker}/*` is one peer's grant. */
export const peerRoutes: Record<keyof peers.PeerApi, Route> = {
  post: {
    method: 'POST',
    path: '/peers/{broker}/messages',
    summary: 'Accept messages from another broker',
    args: ['{broker}', 'body'],
    request: peers.postRequestSchema,
    response: peers.postResponseSchema,
    exactJson: true,
    maxBytes: peers.MAX_POST_BYTES,
  },
  collect: {
    method: 'POST',
    path: '/peers/{broker}/collect',
    summary: 'Poll for the messages of a broker that cannot be called',
    args: ['{broker}', 'body', 'options'],
    request: peers.collectRequestSchema,
    response: peers.collectResponseSchema,
    exactJson: true,
    polls: true,
  },
  status: {
    method: 'POST',
    path: '/peers/{broker}/status',
    summary: 'Read the status of a message that another broker sent',
    args: ['{broker}', 'body'],
    request: peers.statusRequestSchema,
    response: messageStatusSchema,
  },
};
