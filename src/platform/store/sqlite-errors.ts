/** From sqlite.org/rescode.html. An extended code has its primary code in the low byte. */
const RESULT_CODES = { SQLITE_BUSY: 5, SQLITE_FULL: 13 };

export function isSqliteError(error: unknown, name: keyof typeof RESULT_CODES): boolean {
  return (((error as { errcode?: number } | undefined)?.errcode ?? 0) & 0xff) === RESULT_CODES[name];
}
