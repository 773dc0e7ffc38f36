/** Only the owner's account may read or write it. */
export const PRIVATE_FILE = 0o600;
