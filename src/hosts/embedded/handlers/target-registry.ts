import type { TargetOutcome } from '../../../ports/invoker.ts';
import { formatSuggestion, getErrorMessage, quoteText } from '../../../protocol/errors.ts';
import { callHost } from '../host-client.ts';
import { type HostedContext, type HostedTarget, invokeFunction } from './invoke-function.ts';
import type { HostDescription, Siblings } from './siblings.ts';

export interface Invocation {
  target: string;
  event: string;
  timeoutMs: number;
}

/** A `TargetOutcome` as `POST /local/invoke` returns it. Hosts on one engine may run different releases. */
type WireOutcome = Exclude<TargetOutcome, { response: string }> | { answer: string };

export function toWireOutcome(outcome: TargetOutcome): WireOutcome {
  return 'response' in outcome ? { answer: outcome.response } : outcome;
}

function fromWireOutcome(outcome: WireOutcome): TargetOutcome {
  return 'answer' in outcome ? { response: outcome.answer } : outcome;
}

/** The activation targets that a host can invoke: its own functions, and those of other hosts on its engine. */
export class TargetRegistry {
  readonly #functions = new Map<string, HostedTarget>();
  readonly #siblings: Siblings;
  readonly #getContext: () => HostedContext['parley'];

  constructor(siblings: Siblings, getContext: () => HostedContext['parley']) {
    this.#siblings = siblings;
    this.#getContext = getContext;
  }

  register(name: string, target: HostedTarget): void {
    this.#functions.set(name, target);
  }

  describeHost(): HostDescription {
    return { id: this.#siblings.id, targets: [...this.#functions.keys()] };
  }

  /** Returns an error message if the target `name` cannot be invoked. */
  async validateTarget(name: string): Promise<string | undefined> {
    if (this.#functions.has(name)) return undefined;
    const names = [...this.#functions.keys(), ...(await this.#siblings.list()).flatMap(({ targets }) => targets)];
    if (names.includes(name)) return undefined;
    const advice =
      formatSuggestion(name, names) || ' Host it with --app, or with the option `handlers` or `functions`.';
    return formatUnknownTarget(name) + advice;
  }

  async invoke(invocation: Invocation): Promise<TargetOutcome> {
    const { target, timeoutMs } = invocation;
    const siblings = this.#functions.has(target) ? [] : await this.#siblings.list();
    const sibling = siblings.find(({ targets }) => targets.includes(target));
    if (!sibling) return this.invokeLocally(invocation);
    return callHost<WireOutcome>(sibling.url, 'invoke', { body: invocation, timeoutMs }).then(
      fromWireOutcome,
      (error: unknown) => ({ crashed: getErrorMessage(error) }),
    );
  }

  async invokeLocally({ target, event, timeoutMs }: Invocation): Promise<TargetOutcome> {
    const hosted = this.#functions.get(target);
    if (!hosted) return { unreachable: formatUnknownTarget(target) };
    return invokeFunction(hosted, { event, timeoutMs, host: this.#getContext() });
  }
}

function formatUnknownTarget(name: string): string {
  return `This host has no handler named ${quoteText(name)}.`;
}
