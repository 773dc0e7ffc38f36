/** What the caller of a stop is told of a machine that is not known to be at rest. */
export function unconfirmed(unit: string, why: string): string {
  return `${unit} may still be at work. Cut its power. ${why}`;
}
