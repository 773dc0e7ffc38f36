/** Every error code, with the HTTP status that it takes on `/control`. */
export const ERROR_STATUS = {
  invalid_argument: 400,
  unauthenticated: 401,
  forbidden: 403,
  not_found: 404,
  wrong_state: 409,
  unreachable: 422,
  would_collide: 422,
  program_error: 422,
  limit: 413,
  timeout: 504,
  device_fault: 502,
  internal: 500,
} as const;

export type ErrorCode = keyof typeof ERROR_STATUS;

export interface ErrorBody {
  code: ErrorCode;
  message: string;
  [detail: string]: unknown;
}

/** A failure that the caller can act on. Its message gives the cause and what to try. */
export class ArmatureError extends Error {
  override readonly name = "ArmatureError";
  readonly code: ErrorCode;
  readonly details: Record<string, unknown>;

  constructor(code: ErrorCode, message: string, details: Record<string, unknown> = {}) {
    super(message);
    this.code = code;
    this.details = details;
  }

  static fromBody({ code, message, ...details }: ErrorBody): ArmatureError {
    return new ArmatureError(code, message, details);
  }

  toBody(): ErrorBody {
    return { code: this.code, message: this.message, ...this.details };
  }
}

export function invalid(message: string): ArmatureError {
  return new ArmatureError("invalid_argument", message);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The `code` of a system error, such as `ENOENT`. */
export function systemCodeOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

/** A caller's text, short enough for a message and with its control characters escaped. */
export function quoted(text: string): string {
  return JSON.stringify(text.length > 200 ? `${text.slice(0, 200)}…` : text);
}

const MAX_NAMES_LISTED = 40;

export function listed(names: Iterable<string>): string {
  const all = [...names];
  const more = all.length > MAX_NAMES_LISTED ? ` and ${all.length - MAX_NAMES_LISTED} more` : "";
  return all.slice(0, MAX_NAMES_LISTED).join(", ") + more || "none";
}

/** The error for a name that does not exist. It lists those that do. */
export function unknownName(what: string, name: string, known: Iterable<string>): ArmatureError {
  return new ArmatureError("not_found", `There is no ${what} ${quoted(name)}. Choose from: ${listed(known)}.`);
}

/** The item with this name. If there is none, it throws `unknownName`. */
export function findNamed<Item extends { name: string }>(what: string, name: string, items: Item[]): Item {
  const item = items.find((one) => one.name === name);
  if (item) return item;
  const names = items.map((one) => one.name);
  throw unknownName(what, name, names);
}

/** Anything else that was thrown becomes an `internal` error with its message. */
export function toArmatureError(error: unknown): ArmatureError {
  return error instanceof ArmatureError ? error : new ArmatureError("internal", messageOf(error));
}
