import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { userInfo } from "node:os";
import { join } from "node:path";
import { createTransport } from "nodemailer";
import { temporaryFolder, until } from "../../support/host.ts";

const [EXIM, DOVECOT] = ["/usr/sbin/exim4", "/usr/sbin/dovecot"];
export const HAS_SERVERS = [EXIM, DOVECOT, "/usr/lib/dovecot/imap"].every(existsSync);
export const PASSWORD = "tulip-7Qx/anvil+9";

async function listening(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server.address().port;
}

async function freePorts(names) {
  const servers = names.map(() => createServer());
  const ports = await Promise.all(servers.map(listening));
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return Object.fromEntries(names.map((name, index) => [name, ports[index]]));
}

function answers(port) {
  return new Promise((resolve) => {
    const socket = connect(port, "127.0.0.1").on("error", () => resolve(false));
    socket.once("data", () => resolve(!!socket.destroy()));
  });
}

/** Its only transport writes to a folder, so nothing can leave this computer. */
const eximConfig = (folder, { smtp, smtps }, { uid, gid }) => `
primary_hostname = mail.test
exim_user = ${uid}
exim_group = ${gid}
spool_directory = ${folder}/spool
log_file_path = ${folder}/exim-%s.log
keep_environment =
deliver_drop_privilege
local_interfaces = 127.0.0.1
daemon_smtp_ports = ${smtp} : ${smtps}
tls_on_connect_ports = ${smtps}
tls_certificate = ${folder}/cert.pem
tls_privatekey = ${folder}/key.pem
host_lookup =
acl_smtp_rcpt = rcpt
begin acl
rcpt:
  deny local_parts = policy
       message = 550 5.7.1 Refused by local policy
  defer local_parts = busy
       message = 451 4.3.0 Try again later
  accept local_parts = late : full
  require verify = recipient
  accept
begin routers
full:
  driver = redirect
  local_parts = full
  allow_fail
  data = :fail: Mailbox is full
boxes:
  driver = accept
  local_part_suffix = +*
  local_part_suffix_optional
  address_data = \${lookup{$local_part@$domain}dsearch{${folder}/mail}{$value}fail}
  transport = maildir
begin transports
maildir:
  driver = appendfile
  directory = ${folder}/mail/$address_data
  maildir_format
  envelope_to_add
begin authenticators
plain:
  driver = plaintext
  public_name = PLAIN
  server_prompts = :
  server_condition = \${if eq{$auth3}{${PASSWORD}}}
`;

const dovecotConfig = (folder, { imap, imaps }, { uid, gid, user, group }) => `
base_dir = ${folder}/run
state_dir = ${folder}/state
log_path = ${folder}/dovecot.log
listen = 127.0.0.1
protocols = imap
default_internal_user = ${user}
default_internal_group = ${group}
default_login_user = ${user}
first_valid_uid = 1
ssl_cert = <${folder}/cert.pem
ssl_key = <${folder}/key.pem
auth_failure_delay = 0
mail_location = maildir:${folder}/mail/%u
mail_fsync = never
passdb {
  driver = static
  args = password=${PASSWORD}
}
userdb {
  driver = static
  args = uid=${uid} gid=${gid} home=${folder}/mail/%u
}
namespace inbox {
  inbox = yes
  mailbox Spam {
    special_use = \\Junk
    auto = create
  }
  mailbox Bin {
    special_use = \\Trash
    auto = create
  }
  mailbox Discarded {
    special_use = \\Trash
    auto = create
  }
  mailbox Kept {
    special_use = \\Archive
    auto = create
  }
  mailbox Junk {
    auto = create
  }
  mailbox Customers {
    auto = create
  }
}
service anvil {
  chroot =
  unix_listener anvil-auth-penalty {
    mode = 0
  }
}
service imap-login {
  chroot =
  service_count = 0
  inet_listener imap {
    port = ${imap}
  }
  inet_listener imaps {
    port = ${imaps}
  }
}
`;

/** Exim and Dovecot on loopback, over one folder of maildirs. Neither runs as root. */
export async function startServers() {
  const folder = temporaryFolder();
  const user = process.getuid() === 0 ? "nobody" : userInfo().username;
  const id = (flag) => execFileSync("id", [flag, user], { encoding: "utf8" }).trim();
  const who = { user, group: id("-gn"), uid: Number(id("-u")), gid: Number(id("-g")) };
  const as = { uid: who.uid, gid: who.gid, cwd: folder, stdio: "ignore" };
  const own = (path) => chownSync(path, who.uid, who.gid);
  const ports = await freePorts(["smtp", "smtps", "imap", "imaps"]);
  own(folder);
  mkdirSync(join(folder, "mail"));
  const certificate = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem";
  execFileSync("openssl", `${certificate} -subj /CN=mail.test -addext subjectAltName=IP:127.0.0.1`.split(" "), as);
  writeFileSync(join(folder, "exim.conf"), eximConfig(folder, ports, who));
  writeFileSync(join(folder, "dovecot.conf"), dovecotConfig(folder, ports, who));
  const children = [
    spawn(EXIM, ["-C", join(folder, "exim.conf"), "-bdf", "-odi"], as),
    spawn(DOVECOT, ["-F", "-c", join(folder, "dovecot.conf")], as),
  ];
  const ended = children.map((child) => once(child, "exit"));
  await until(async () => (await answers(ports.smtp)) && answers(ports.imap), "the mail servers");

  const box = (address, ...below) => join(folder, "mail", address, ...below);
  const files = (address, ...below) =>
    ["new", "cur"]
      .map((part) => box(address, ...below, part))
      .flatMap((path) => (existsSync(path) ? readdirSync(path).map((name) => join(path, name)) : []));
  const transport = createTransport({ host: "127.0.0.1", port: ports.smtp, ignoreTLS: true });
  return {
    ports,
    box,
    files,
    certificate: join(folder, "cert.pem"),
    addMailbox(address) {
      mkdirSync(box(address), { recursive: true });
      own(box(address));
    },
    /** The raw mails in a mailbox, oldest first. */
    mails: (address) =>
      files(address)
        .map((path) => ({ path, at: /(\d+)\.\D*?(?:H\d+)?M(\d+)P/.exec(path) }))
        .sort((one, other) => one.at[1] - other.at[1] || one.at[2] - other.at[2])
        .map(({ path }) => readFileSync(path, "utf8")),
    /** Waits until Exim has delivered all that it accepted. */
    settled() {
      const spool = join(folder, "spool/input");
      return until(() => !existsSync(spool) || !readdirSync(spool).length, "Exim's queue to empty");
    },
    /** Sends as a person's mail client would. */
    async post(mail) {
      await transport.sendMail(mail);
      await this.settled();
    },
    async close() {
      for (const child of children) child.kill();
      await Promise.all(ended);
      rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}

/** A TCP proxy. Once `fault` is set, it is called with each chunk, and returns true to hold that back. */
export async function startProxy(target) {
  const sockets = new Set();
  const proxy = { fault: undefined };
  const server = createServer((client) => {
    const upstream = connect(target, "127.0.0.1");
    for (const [from, to, side] of [
      [client, upstream, "client"],
      [upstream, client, "server"],
    ]) {
      sockets.add(from.setNoDelay());
      from.on("data", (chunk) => {
        const pass = () => to.write(chunk);
        if (!proxy.fault?.({ text: chunk.toString(), side, client, pass })) pass();
      });
      from.on("error", () => {}).on("close", () => to.end());
    }
  });
  proxy.port = await listening(server);
  proxy.close = () => {
    for (const socket of sockets) socket.destroy();
    server.close();
  };
  return proxy;
}
