export const READ_CHAT = { on: "chat:*", verb: "read" } as const;
export const SEND_CHAT = { on: "chat:*", verb: "send" } as const;
export const MANAGE_CHAT = { on: "chat:*", verb: "manage" } as const;
