import type { DeadLetterView } from '../../../src/protocol/admin-api.ts';
import type { Action, BeginRequest, OutgoingMessage } from '../../../src/protocol/requests.ts';
import type { Message } from '../../../src/protocol/responses.ts';
import { type Audit, type Call, type Delivery, type History, parseTag, toEndpointKey } from '../history.ts';
import type { Plan } from '../plan.ts';
import { assertInvariant } from './violation.ts';

/** An action, with its call and its index in that call. */
export interface RecordedAction extends Action {
  call: Call;
  index: number;
}

export interface ModelEndpoint {
  key: string;
  service: string;
  role: 'initiator' | 'target';
  opposite: ModelEndpoint;
  /** The call that began the conversation. */
  beginCall: Call;
  beginRequest: BeginRequest;
  actions: RecordedAction[];
  sent: SentMessage[];
  /** The messages and system messages addressed to this endpoint, by id. */
  observedMessages: Map<string, ObservedMessage>;
}

/** A message that some call tried to send. */
export interface SentMessage extends OutgoingMessage {
  tag: number;
  action: RecordedAction;
  /** Its index in the action's messages. */
  offset: number;
  endpoint: ModelEndpoint;
  observed?: ObservedMessage;
}

/** A message or system message that was observed in a batch or as a dead letter. */
export interface ObservedMessage {
  message: Message;
  endpoint: ModelEndpoint;
  deliveries: Delivery[];
  /** The commits that included it in their `count`, whether or not they applied. */
  commits: Call[];
  deadLetter?: DeadLetterView;
  /** When it was first delivered. Infinity if it was observed only as a dead letter. */
  observedAt: number;
}

export interface IndexedHistory {
  plan: Plan;
  history: History;
  audit: Audit;
  /** The endpoints whose handle is known, by `toEndpointKey`. */
  endpoints: Map<string, ModelEndpoint>;
  sent: Map<number, SentMessage>;
  observedMessages: Map<string, ObservedMessage>;
  getEndpoint(message: Message): ModelEndpoint;
}

/** Indexes a history by endpoint and by message. */
export function indexHistory(plan: Plan, history: History, audit: Audit): IndexedHistory {
  const endpoints = new Map<string, ModelEndpoint>();
  const sent = new Map<number, SentMessage>();
  const recordedActions = history.calls
    .filter(({ isForbidden }) => !isForbidden)
    .flatMap((call) => call.actions.map((action, index): RecordedAction => ({ ...action, call, index })));
  const observations: [Message, Delivery?][] = [
    ...history.deliveries.flatMap((delivery) =>
      delivery.messages.map((message): [Message, Delivery] => [message, delivery]),
    ),
    ...audit.deadLetters.map((deadLetter): [Message] => [deadLetter]),
  ];

  function indexAction(action: RecordedAction): boolean {
    const { begin, send, end, timer, move, call, index } = action;
    const conversation =
      (begin ?? send ?? end ?? timer ?? move)?.conversation ?? call.responses[0]?.results[index].conversation;
    const key = toEndpointKey({ service: call.service, conversation: conversation ?? `?${call.id}` });
    if (begin) endpoints.set(key, createEndpointPair(key, call, begin));
    const endpoint = endpoints.get(key);
    endpoint?.actions.push(action);
    for (const [offset, message] of (endpoint && (begin ?? send)?.messages?.entries()) ?? []) {
      const tag = parseTag(message.body as string);
      sent.set(tag, { ...message, tag, action, offset, endpoint: endpoint as ModelEndpoint });
      endpoint?.sent.push(sent.get(tag) as SentMessage);
    }
    return endpoint !== undefined;
  }

  // A target's handle is known only from the messages that it received, so the targets' actions are indexed last.
  const targetActions = recordedActions.filter((action) => !indexAction(action));
  for (const [message] of observations) {
    const receiver = message.sequence > 0 ? sent.get(parseTag(message.body))?.endpoint.opposite : undefined;
    if (!receiver || receiver.key) continue;
    receiver.key = toEndpointKey(message);
    assertInvariant(!endpoints.has(receiver.key), 'contract', `${receiver.key} is in two conversations`);
    endpoints.set(receiver.key, receiver);
  }
  for (const action of targetActions) indexAction(action);

  function getEndpoint(message: Message): ModelEndpoint {
    const endpoint = endpoints.get(toEndpointKey(message));
    assertInvariant(
      endpoint,
      'atomicity',
      `${toEndpointKey(message)} received ${message.type}, but no valid begin created it`,
    );
    return endpoint;
  }

  const observedMessages = new Map<string, ObservedMessage>();
  for (const [message, delivery] of observations) {
    const endpoint = getEndpoint(message);
    const observed = observedMessages.get(message.id) ?? {
      message,
      endpoint,
      deliveries: [],
      commits: [],
      observedAt: delivery?.endedAt ?? Infinity,
    };
    const isSameMessage = ['conversation', 'type', 'sequence', 'body'].every(
      (field) => message[field] === observed.message[field],
    );
    assertInvariant(isSameMessage, 'exactly-once order', `id ${message.id} identifies two different messages`);
    observedMessages.set(message.id, observed);
    endpoint.observedMessages.set(message.id, observed);
    if (delivery) {
      const index = delivery.messages.indexOf(message);
      observed.deliveries.push(delivery);
      observed.commits.push(...delivery.calls.filter(({ kind, count = 0 }) => kind === 'commit' && index < count));
    } else {
      assertInvariant(
        !observed.deadLetter,
        'exactly-once order',
        `${describeMessage(observed)} was dead-lettered twice`,
      );
      observed.deadLetter = message as DeadLetterView;
    }
    if (message.sequence === 0) continue;
    const origin = sent.get(parseTag(message.body));
    assertInvariant(origin, 'contract', `${describeMessage(observed)} was never sent, or only by a forbidden call`);
    assertInvariant(
      (origin.observed ?? observed) === observed,
      'exactly-once order',
      `tag ${origin.tag} arrived under two ids`,
    );
    origin.observed = observed;
  }
  return { plan, history, audit, endpoints, sent, observedMessages, getEndpoint };
}

function createEndpointPair(key: string, beginCall: Call, beginRequest: BeginRequest): ModelEndpoint {
  const createEndpoint = (role: ModelEndpoint['role'], service: string, key: string) =>
    ({
      key,
      service,
      role,
      beginCall,
      beginRequest,
      actions: [],
      sent: [],
      observedMessages: new Map(),
    }) as unknown as ModelEndpoint;
  const [initiator, target] = [
    createEndpoint('initiator', beginCall.service, key),
    createEndpoint('target', beginRequest.to, ''),
  ];
  initiator.opposite = target;
  target.opposite = initiator;
  return initiator;
}

export function describeMessage({ message }: ObservedMessage): string {
  return `${message.type} ${message.sequence || message.body.slice(0, 40)} for ${toEndpointKey(message)}`;
}
