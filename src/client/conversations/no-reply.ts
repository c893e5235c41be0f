import { getErrorMessage } from '../../protocol/errors.ts';
import type { PeekNextResponse } from '../../protocol/responses.ts';
import type { Notice } from '../messages/types.ts';

export interface NoReplyOptions extends ErrorOptions {
  /** The request's state at the last poll. */
  request?: PeekNextResponse['request'];
  /** The caller's signal ended the wait, and `cause` is its reason. */
  isAborted?: boolean;
}

/** The request was sent, and its reply did not come. Only after a timeout or an abort can it still come. */
export class NoReply extends Error {
  override readonly name = 'NoReply';
  readonly conversation: string;
  /** The request's sequence, for `status` and `awaitReply`. */
  readonly sequence: number;
  /** The notice that arrived instead of the reply, if any. */
  readonly notice: Notice | undefined;

  /** Always true, as on a `ParleyError`: sending the request again under a new key would apply it twice. */
  readonly mayHaveApplied = true;

  constructor(conversation: string, sequence: number, notice?: Notice, options: NoReplyOptions = {}) {
    const reason = notice ? describeNotice(sequence, notice) : describeTimeout(sequence, options);
    super(`Request ${sequence} on ${conversation} got no reply: ${reason}.`, options);
    this.conversation = conversation;
    this.sequence = sequence;
    this.notice = notice;
  }
}

function describeNotice(sequence: number, notice: Notice): string {
  switch (notice.type) {
    case 'parley.End':
      return 'the other side ended the conversation';
    case 'parley.Error':
      return `the conversation ended with the error ${JSON.stringify(notice.body)}`;
    case 'parley.Undelivered':
      return `it was set aside as ${notice.body.reason}`;
    default:
      return `its replyWithin has passed. It is still open, and awaitReply(${sequence}) waits again`;
  }
}

function describeTimeout(sequence: number, { request, cause, isAborted }: NoReplyOptions): string {
  if (request === 'ended') return 'this side has ended the conversation';
  if (request === 'closed') return 'it is not open. A reader of the queue took its reply, or the reply was set aside';
  const failure = cause === undefined ? '' : ` (${getErrorMessage(cause)})`;
  return `${isAborted ? 'the wait was aborted' : 'the timeout expired'}${failure}. It was sent, and awaitReply(${sequence}) waits again`;
}
