#!/usr/bin/env node
// npm only warns of an old Node, on which a command could fail halfway.
if (Number.parseInt(process.versions.node, 10) < 26) {
  console.error(`armature: It needs Node 26 or later, and ${process.execPath} is ${process.version}. Upgrade Node.`);
  process.exit(1);
}
await import("../dist/app/cli/main.js");
