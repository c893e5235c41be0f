import { type ComponentChildren, createContext, type VNode } from 'preact';
import { useContext, useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { refreshAll } from '../live.ts';

export interface Action {
  label: string;
  /** The confirmation dialog to show before the action runs. */
  confirm?: { question: string; consequence: string; isDestructive?: boolean; inputLabel?: string };
  /** Receives the text entered in the dialog's input, and resolves with a message that describes the result. */
  run(input: string): Promise<string>;
}

const OUTCOME_DISPLAY_MS = 8000;
const StartActionContext = createContext<(action: Action) => void>(() => {});

export function ActionButton({ action }: { action: Action }): VNode {
  const startAction = useContext(StartActionContext);
  return (
    <button
      type="button"
      class={action.confirm?.isDestructive ? 'destructive' : undefined}
      onClick={() => startAction(action)}
    >
      {action.label}
      {action.confirm && '…'}
    </button>
  );
}

/**
 * Confirms and runs actions. It keeps the selected action in its state, so that a refresh cannot change what is being
 * confirmed.
 */
export function ActionProvider({ children }: { children: ComponentChildren }): VNode {
  const [pendingAction, setPendingAction] = useState<Action>();
  const [outcome, setOutcome] = useState<{ text: string; tone: 'busy' | 'good' | 'bad' }>();
  const isRunning = useRef(false);

  async function runAction(action: Action, input = ''): Promise<void> {
    isRunning.current = true;
    setOutcome({ text: 'Working…', tone: 'busy' });
    await action.run(input).then(
      (text) => setOutcome({ text, tone: 'good' }),
      (error: Error) => setOutcome({ text: `${action.label} failed: ${error.message}`, tone: 'bad' }),
    );
    isRunning.current = false;
    refreshAll();
  }
  function startAction(action: Action): void {
    if (isRunning.current) return;
    if (action.confirm) setPendingAction(action);
    else runAction(action);
  }
  function handleDialogClose(input: string | undefined): void {
    if (pendingAction && input !== undefined) runAction(pendingAction, input);
    setPendingAction(undefined);
  }

  useEffect(() => {
    if (outcome?.tone !== 'good') return;
    const timer = setTimeout(() => setOutcome(undefined), OUTCOME_DISPLAY_MS);
    return () => clearTimeout(timer);
  }, [outcome]);

  return (
    <StartActionContext.Provider value={startAction}>
      {children}
      {pendingAction && <ConfirmationDialog action={pendingAction} onClose={handleDialogClose} />}
      <div class="outcome" role="status">
        {outcome && (
          <p class={`callout ${outcome.tone}`}>
            <span>{outcome.text}</span>
            {outcome.tone === 'bad' && (
              <button type="button" onClick={() => setOutcome(undefined)}>
                Dismiss
              </button>
            )}
          </p>
        )}
      </div>
    </StartActionContext.Provider>
  );
}

/** `onClose` receives the entered text, or undefined if the user cancelled. */
function ConfirmationDialog({ action, onClose }: { action: Action; onClose(input: string | undefined): void }): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const inputElement = useRef<HTMLInputElement>(null);
  const cancelButton = useRef<HTMLButtonElement>(null);
  useLayoutEffect(() => {
    dialog.current?.showModal();
    cancelButton.current?.focus();
  }, []);
  const { confirm, label } = action;
  const handleClose = (): void =>
    onClose(dialog.current?.returnValue === 'yes' ? (inputElement.current?.value.trim() ?? '') : undefined);

  return (
    <dialog ref={dialog} class="card" aria-labelledby="question" aria-describedby="consequence" onClose={handleClose}>
      <h2 id="question">{confirm?.question}</h2>
      <p id="consequence">{confirm?.consequence}</p>
      {confirm?.inputLabel && (
        <label class="field">
          {confirm.inputLabel}
          <input ref={inputElement} maxLength={500} />
        </label>
      )}
      <div class="tools">
        <button type="button" ref={cancelButton} onClick={() => dialog.current?.close()}>
          Cancel
        </button>
        <button
          type="button"
          class={confirm?.isDestructive ? 'solid destructive' : 'solid'}
          onClick={() => dialog.current?.close('yes')}
        >
          {label}
        </button>
      </div>
    </dialog>
  );
}
