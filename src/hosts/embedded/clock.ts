/** The embedded host's time source and timers. */
export interface Clock {
  now(): number;
  /** Calls `callback` at `time`, or synchronously if `time` has passed. */
  scheduleAt(time: number, callback: () => void): void;
  /** Cancels every scheduled callback. */
  stop(): void;
}

export function createSystemClock(): Clock {
  const timers = new Set<NodeJS.Timeout>();
  let isStopped = false;
  function scheduleAt(time: number, callback: () => void): void {
    if (isStopped) return;
    if (time <= Date.now()) callback();
    else {
      // A timer can fire slightly before `time` by the wall clock, so the time is checked again.
      const timer = setTimeout(() => timers.delete(timer) && scheduleAt(time, callback), time - Date.now());
      timers.add(timer);
    }
  }
  return {
    now: () => Date.now(),
    scheduleAt,
    stop() {
      isStopped = true;
      for (const timer of timers) clearTimeout(timer);
    },
  };
}

export interface FakeClock extends Clock {
  /** The earliest time that has a callback. */
  getNextDueTime(): number | undefined;
  /** Advances to `time`, and runs the due callbacks in order. */
  advanceTo(time: number): void;
}

/** A clock that changes only in `advanceTo`. */
export function createFakeClock(startTime: number): FakeClock {
  let now = startTime;
  let scheduled: { time: number; callback: () => void }[] = [];
  return {
    now: () => now,
    scheduleAt(time, callback) {
      if (time <= now) callback();
      else scheduled.splice(scheduled.findLastIndex((entry) => entry.time <= time) + 1, 0, { time, callback });
    },
    getNextDueTime: () => scheduled[0]?.time,
    advanceTo(time) {
      now = Math.max(now, time);
      while (scheduled[0] && scheduled[0].time <= now) scheduled.shift()?.callback();
    },
    stop() {
      scheduled = [];
    },
  };
}
