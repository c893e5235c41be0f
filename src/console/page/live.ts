import { useEffect, useState } from 'preact/hooks';

/** The result of a polled query. After a failure, `value` is the last successful result. */
export interface Live<Value> {
  value?: Value;
  error?: string;
}

/** Whether and how often views poll. */
export const pollSettings = { live: true, refreshMs: 5000 };
const refreshCallbacks = new Set<() => void>();

export function refreshAll(): void {
  for (const refresh of refreshCallbacks) refresh();
}

export interface LiveOptions {
  /** Multiplies the polling interval. */
  intervalMultiplier?: number;
}

/** Calls `load` on mount and when `key` changes, and then polls it while the tab is visible. */
export function useLive<Value>(
  key: string,
  load: (signal: AbortSignal) => Promise<Value>,
  { intervalMultiplier = 1 }: LiveOptions = {},
): Live<Value> {
  const [state, setState] = useState<Live<Value> & { key: string }>({ key });

  useEffect(() => {
    let timer: number | undefined;
    let controller = new AbortController();

    function stopPolling(): void {
      clearTimeout(timer);
      controller.abort();
    }
    function scheduleRefresh(): void {
      timer = window.setTimeout(
        () => (pollSettings.live && !document.hidden ? refresh() : scheduleRefresh()),
        pollSettings.refreshMs * intervalMultiplier,
      );
    }
    async function refresh(): Promise<void> {
      stopPolling();
      controller = new AbortController();
      const { signal } = controller;
      const outcome = await load(signal).then(
        (value) => ({ value }),
        (error: Error) => ({ error: error.message }),
      );
      if (signal.aborted) return;
      setState((previous) => ({ key, value: previous.key === key ? previous.value : undefined, ...outcome }));
      scheduleRefresh();
    }

    refreshCallbacks.add(refresh);
    refresh();
    return () => {
      refreshCallbacks.delete(refresh);
      stopPolling();
    };
  }, [key]);

  return state.key === key ? state : {};
}
