/** So that case, and the way that an accent is encoded, make no difference. */
export function fold(text: string): string {
  return text.toLowerCase().normalize();
}

/** A query's words, and its phrases in double quotes. */
export function termsOf(query: string): string[] {
  return [...new Set([...fold(query).matchAll(/"([^"]+)"|[^\s"]+/g)].map(([word, phrase]) => phrase ?? word))];
}
