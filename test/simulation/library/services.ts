import { contract, service } from '../../../src/catalog/define.ts';
import type { Plan } from './plan.ts';

/** Every request and job has a `tag` that no other has. A reply and a note carry the tag of their request. */
export interface Body {
  tag: number;
  /** How many notes the handler of a request sends before its reply. */
  noteCount?: number;
  /** The delays of the timers that the handler of a job sets, each when the previous one fires. */
  timerSeconds?: number[];
}

export type Services = ReturnType<typeof defineServices>;

export function defineServices({ replyWithin, serverQueue }: Plan) {
  const work = contract('Work', {
    Ask: { sentBy: 'initiator', format: 'json', replies: ['Answer'], replyWithin },
    /** It lists no replies, so the next `Note` is its reply. */
    Ping: { sentBy: 'initiator', format: 'json' },
    Job: { sentBy: 'initiator', format: 'json' },
    Answer: { sentBy: 'target', format: 'json' },
    Note: { sentBy: 'target', format: 'json' },
  });
  return {
    work,
    client: service('Client', { initiates: [work], shards: 1 }),
    server: service('Server', { accepts: [work], shards: 1, ...serverQueue }),
  };
}
