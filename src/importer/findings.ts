export interface SourceLocation {
  file: string;
  line: number;
}

export interface Finding extends SourceLocation {
  message: string;
}

/** Aborts the parsing of one statement. Later statements are still parsed, so that one run reports every error. */
export class ScriptError extends Error {
  readonly location: SourceLocation;

  constructor(location: SourceLocation, message: string) {
    super(message);
    this.location = location;
  }
}

export function formatLocation({ file, line }: SourceLocation): string {
  return `${file}:${line}`;
}

/** Collects errors, which prevent a catalog, and notes on what is not imported. Duplicates are dropped. */
export class Findings {
  readonly errors = new Map<string, Finding>();
  readonly notes = new Map<string, Finding>();

  addError({ file, line }: SourceLocation, message: string): void {
    this.errors.set(`${file}:${line}:${message}`, { file, line, message });
  }

  addNote({ file, line }: SourceLocation, message: string): void {
    this.notes.set(`${file}:${line}:${message}`, { file, line, message });
  }

  /** Runs one step, and records the `ScriptError` that it may throw. */
  captureError<T>(step: () => T): T | undefined {
    try {
      return step();
    } catch (error) {
      if (!(error instanceof ScriptError)) throw error;
      this.addError(error.location, error.message);
      return undefined;
    }
  }
}
