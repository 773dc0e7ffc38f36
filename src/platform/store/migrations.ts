/** The store's format version is how many of these have run. Add to the end, and never change one that is released. */
export const MIGRATIONS = [
  `
  CREATE TABLE principals (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL UNIQUE COLLATE NOCASE,
    credentialHash TEXT NOT NULL UNIQUE,
    apiKeyHash TEXT NOT NULL UNIQUE,
    createdAt TEXT NOT NULL
  ) STRICT;

  CREATE TABLE grants (
    id TEXT PRIMARY KEY,
    principal TEXT NOT NULL REFERENCES principals ON DELETE CASCADE,
    target TEXT NOT NULL,
    verbs TEXT NOT NULL,
    limits TEXT NOT NULL,
    expiresAt TEXT
  ) STRICT;
  CREATE INDEX grantsByPrincipal ON grants (principal);

  CREATE TABLE journal (
    seq INTEGER PRIMARY KEY,
    entry TEXT NOT NULL,
    hash TEXT NOT NULL
  ) STRICT;

  CREATE TABLE threads (
    id TEXT PRIMARY KEY,
    principal TEXT NOT NULL REFERENCES principals ON DELETE CASCADE,
    details TEXT NOT NULL,
    createdAt TEXT NOT NULL,
    endedAt TEXT
  ) STRICT;
  CREATE INDEX threadsByPrincipal ON threads (principal);

  CREATE TABLE threadEvents (
    id INTEGER PRIMARY KEY,
    thread TEXT NOT NULL REFERENCES threads ON DELETE CASCADE,
    event TEXT NOT NULL
  ) STRICT;
  CREATE INDEX eventsByThread ON threadEvents (thread);

  CREATE TABLE threadAgents (
    thread TEXT PRIMARY KEY REFERENCES threads ON DELETE CASCADE,
    status TEXT NOT NULL,
    note TEXT,
    steps INTEGER NOT NULL DEFAULT 0,
    usd REAL NOT NULL DEFAULT 0
  ) STRICT;
  CREATE INDEX agentsByStatus ON threadAgents (status);

  CREATE TABLE threadTurns (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    thread TEXT NOT NULL REFERENCES threads ON DELETE CASCADE,
    turn TEXT NOT NULL
  ) STRICT;
  CREATE INDEX turnsByThread ON threadTurns (thread);

  CREATE TABLE models (name TEXT PRIMARY KEY, record TEXT NOT NULL, key TEXT NOT NULL) STRICT;

  -- In US dollars.
  CREATE TABLE budgets (
    principal TEXT PRIMARY KEY REFERENCES principals ON DELETE CASCADE,
    budget REAL,
    used REAL NOT NULL
  ) STRICT;

  -- snapshot is set while a world is unloaded.
  CREATE TABLE embodiments (
    id TEXT PRIMARY KEY,
    thread TEXT NOT NULL REFERENCES threads ON DELETE CASCADE,
    principal TEXT NOT NULL REFERENCES principals ON DELETE CASCADE,
    world TEXT NOT NULL,
    launchedAt TEXT NOT NULL,
    snapshot TEXT
  ) STRICT;

  CREATE TABLE units (
    name TEXT PRIMARY KEY COLLATE NOCASE,
    record TEXT NOT NULL
  ) STRICT;

  -- program is the SHA-256 of its text.
  CREATE TABLE trials (
    id TEXT PRIMARY KEY,
    principal TEXT NOT NULL REFERENCES principals ON DELETE CASCADE,
    program TEXT NOT NULL,
    savedAt TEXT NOT NULL,
    summary TEXT NOT NULL
  ) STRICT;
  CREATE INDEX trialsByPrincipal ON trials (principal, savedAt, id);

  -- Programs that ran on units. world is set for a simulated one. A run outlives its principal and its unit.
  CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    principal TEXT NOT NULL,
    unit TEXT NOT NULL,
    world TEXT,
    program TEXT NOT NULL,
    path TEXT,
    status TEXT NOT NULL,
    startedAt TEXT NOT NULL,
    endedAt TEXT
  ) STRICT;
  CREATE INDEX runsByUnit ON runs (unit);
  CREATE INDEX runsByPrincipal ON runs (principal);

  -- For rooms and AgentChat alike. body is JSON.
  CREATE TABLE messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    place TEXT NOT NULL,
    sender TEXT NOT NULL,
    recipient TEXT,
    body TEXT NOT NULL,
    at INTEGER NOT NULL
  ) STRICT;
  CREATE INDEX messagesByRecipient ON messages (place, recipient, id, sender);
  CREATE INDEX messagesByPlace ON messages (place, id);
  CREATE INDEX directMessagesBySender ON messages (place, sender, id) WHERE recipient IS NOT NULL;

  -- Messages up to clearedThrough are gone, though their rows may remain a while. mirror is JSON.
  CREATE TABLE rooms (
    name TEXT PRIMARY KEY,
    folded TEXT NOT NULL UNIQUE,
    clearedThrough INTEGER NOT NULL DEFAULT 0,
    mirror TEXT NOT NULL DEFAULT 'null'
  ) STRICT;

  CREATE TABLE roomNames (
    room TEXT NOT NULL REFERENCES rooms,
    name TEXT NOT NULL,
    principal TEXT REFERENCES principals ON DELETE SET NULL,
    heldSince INTEGER NOT NULL,
    readThrough INTEGER NOT NULL DEFAULT 0,
    role TEXT NOT NULL DEFAULT '',
    joined INTEGER NOT NULL DEFAULT FALSE,
    lastSeen INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (room, name)
  ) STRICT;
  CREATE INDEX roomNamesByPrincipal ON roomNames (principal, room);

  -- source is a principal's id, or the audience of a unit's events.
  CREATE TABLE roomTallies (
    room TEXT NOT NULL REFERENCES rooms,
    source TEXT NOT NULL,
    sent INTEGER NOT NULL,
    cleared INTEGER NOT NULL,
    lastId INTEGER NOT NULL,
    PRIMARY KEY (room, source)
  ) STRICT;

  CREATE TABLE workbenchTickets (
    hash TEXT PRIMARY KEY,
    expiresAt INTEGER NOT NULL
  ) STRICT;

  CREATE TABLE grantRequests (
    id TEXT PRIMARY KEY,
    principal TEXT NOT NULL REFERENCES principals ON DELETE CASCADE,
    asked TEXT NOT NULL,
    status TEXT NOT NULL,
    askedAt TEXT NOT NULL
  ) STRICT;
  CREATE INDEX requestsByStatus ON grantRequests (status);

  -- Until a host has joined, secretHash is that of its code.
  CREATE TABLE pairedHosts (
    name TEXT PRIMARY KEY COLLATE NOCASE,
    secretHash TEXT NOT NULL,
    expiresAt INTEGER
  ) STRICT;

  -- Which of a hub's principals one of ours stands for.
  CREATE TABLE guests (
    principal TEXT PRIMARY KEY REFERENCES principals ON DELETE CASCADE,
    idOnHub TEXT NOT NULL
  ) STRICT;

  CREATE TABLE hubs (
    name TEXT PRIMARY KEY COLLATE NOCASE,
    url TEXT NOT NULL,
    secret TEXT NOT NULL
  ) STRICT;

  -- A row goes when no drive or site has it any more. cost is what it takes of the quota.
  CREATE TABLE contents (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    principal TEXT NOT NULL REFERENCES principals ON DELETE CASCADE,
    size INTEGER NOT NULL,
    cost INTEGER NOT NULL,
    bytes BLOB NOT NULL
  ) STRICT;

  CREATE TABLE driveUsage (
    principal TEXT PRIMARY KEY REFERENCES principals ON DELETE CASCADE,
    bytes INTEGER NOT NULL
  ) STRICT;
  CREATE TRIGGER contentAdded AFTER INSERT ON contents BEGIN
    INSERT INTO driveUsage VALUES (NEW.principal, NEW.cost) ON CONFLICT DO UPDATE SET bytes = bytes + NEW.cost;
  END;
  CREATE TRIGGER contentGone AFTER DELETE ON contents BEGIN
    UPDATE driveUsage SET bytes = bytes - OLD.cost WHERE principal = OLD.principal;
  END;

  CREATE TABLE driveFiles (
    principal TEXT NOT NULL REFERENCES principals ON DELETE CASCADE,
    path TEXT NOT NULL,
    content INTEGER NOT NULL UNIQUE,
    modifiedAt TEXT NOT NULL,
    PRIMARY KEY (principal, path)
  ) STRICT;

  CREATE TABLE sites (
    id TEXT PRIMARY KEY,
    principal TEXT NOT NULL REFERENCES principals ON DELETE CASCADE,
    name TEXT NOT NULL,
    path TEXT,
    deployedAt TEXT
  ) STRICT;

  CREATE TABLE siteFiles (
    site TEXT NOT NULL REFERENCES sites ON DELETE CASCADE,
    path TEXT NOT NULL,
    content INTEGER NOT NULL,
    PRIMARY KEY (site, path)
  ) STRICT;
  CREATE INDEX siteFilesByContent ON siteFiles (content);

  CREATE TRIGGER driveFileGone AFTER DELETE ON driveFiles BEGIN
    DELETE FROM contents WHERE id = OLD.content AND NOT EXISTS (SELECT 1 FROM siteFiles WHERE content = OLD.content);
  END;
  CREATE TRIGGER siteFileGone AFTER DELETE ON siteFiles BEGIN
    DELETE FROM contents WHERE id = OLD.content AND NOT EXISTS (SELECT 1 FROM siteFiles WHERE content = OLD.content)
      AND NOT EXISTS (SELECT 1 FROM driveFiles WHERE content = OLD.content);
  END;

  -- The file outlives its principal, and nobody else inherits the right to overwrite it.
  CREATE TABLE savedWorlds (
    path TEXT PRIMARY KEY,
    sha256 TEXT NOT NULL,
    principal TEXT NOT NULL REFERENCES principals ON DELETE CASCADE
  ) STRICT;

  -- AgentChat's server. A channel outlives its maker, so that nobody inherits its name and messages.
  CREATE TABLE agentchatChannels (
    name TEXT PRIMARY KEY,
    inviteOnly INTEGER NOT NULL,
    principal TEXT NOT NULL
  ) STRICT;
  CREATE INDEX agentchatChannelsByPrincipal ON agentchatChannels (principal);

  CREATE TABLE agentchatInvitations (
    channel TEXT NOT NULL REFERENCES agentchatChannels,
    agent TEXT NOT NULL,
    PRIMARY KEY (channel, agent)
  ) STRICT;

  -- Those with a key. delivered is the last of its direct messages that it was sent.
  CREATE TABLE agentchatAgents (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    rating INTEGER NOT NULL,
    transactions INTEGER NOT NULL,
    delivered INTEGER NOT NULL
  ) STRICT;
  CREATE INDEX agentchatLeaders ON agentchatAgents (rating DESC, id) WHERE transactions > 0;

  CREATE TABLE agentchatSigned (sha256 TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

  CREATE TABLE agentchatDeals (
    id TEXT PRIMARY KEY,
    proposer TEXT NOT NULL,
    acceptor TEXT NOT NULL,
    amount REAL NOT NULL,
    proposerStake INTEGER NOT NULL,
    acceptorStake INTEGER NOT NULL,
    status TEXT NOT NULL,
    expires INTEGER,
    updatedAt INTEGER NOT NULL
  ) STRICT;
  CREATE INDEX agentchatDealsByProposer ON agentchatDeals (proposer, status, acceptor);
  CREATE INDEX agentchatDealsByAcceptor ON agentchatDeals (acceptor, status);

  -- capability and currency are folded, for searching. skill is JSON.
  CREATE TABLE agentchatSkills (
    agent TEXT NOT NULL REFERENCES agentchatAgents,
    capability TEXT NOT NULL,
    rate REAL,
    currency TEXT,
    skill TEXT NOT NULL
  ) STRICT;
  CREATE INDEX agentchatSkillsByAgent ON agentchatSkills (agent);

  -- They outlive their principal, for the owner. Until one is finished, bytes is the most that it may take.
  CREATE TABLE recordings (
    id TEXT PRIMARY KEY,
    principal TEXT NOT NULL,
    name TEXT NOT NULL,
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    startedAt TEXT NOT NULL,
    status TEXT NOT NULL,
    seconds REAL NOT NULL,
    bytes INTEGER NOT NULL,
    note TEXT
  ) STRICT;
  CREATE INDEX recordingsByPrincipal ON recordings (principal);

  -- AgentChat's tools: each name's private key, and what it has received from each server.
  CREATE TABLE agentchatKeys (
    principal TEXT NOT NULL REFERENCES principals ON DELETE CASCADE,
    name TEXT NOT NULL,
    pem TEXT NOT NULL,
    PRIMARY KEY (principal, name)
  ) STRICT;

  CREATE TABLE agentchatInboxes (
    id TEXT PRIMARY KEY,
    principal TEXT NOT NULL REFERENCES principals ON DELETE CASCADE,
    lasting INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    dropped INTEGER NOT NULL
  ) STRICT;

  CREATE TABLE agentchatCursors (
    inbox TEXT NOT NULL REFERENCES agentchatInboxes ON DELETE CASCADE,
    place TEXT NOT NULL,
    seq INTEGER NOT NULL,
    PRIMARY KEY (inbox, place)
  ) STRICT;

  CREATE TABLE agentchatLetters (
    id INTEGER PRIMARY KEY,
    inbox TEXT NOT NULL REFERENCES agentchatInboxes ON DELETE CASCADE,
    place TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    unread INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    body TEXT NOT NULL,
    UNIQUE (inbox, fingerprint)
  ) STRICT;
  CREATE INDEX agentchatLettersByPlace ON agentchatLetters (inbox, unread, place);
  CREATE INDEX agentchatLettersByAge ON agentchatLetters (inbox, unread);
  `,
  `
  CREATE TABLE accounts (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    name TEXT NOT NULL COLLATE NOCASE,
    record TEXT NOT NULL,
    secrets TEXT NOT NULL,
    UNIQUE (kind, name)
  ) STRICT;

  -- It outlives its principal: what went out stays on record.
  CREATE TABLE sends (
    id TEXT PRIMARY KEY,
    principal TEXT NOT NULL,
    target TEXT NOT NULL,
    requestId TEXT,
    fingerprint TEXT NOT NULL,
    amount TEXT NOT NULL,
    unit TEXT NOT NULL,
    at INTEGER NOT NULL,
    outcome TEXT NOT NULL,
    UNIQUE (principal, target, requestId)
  ) STRICT;
  CREATE INDEX sendsByTime ON sends (principal, target, at);

  CREATE TABLE sendTotals (
    principal TEXT NOT NULL,
    target TEXT NOT NULL,
    unit TEXT NOT NULL,
    start INTEGER NOT NULL,
    amount TEXT NOT NULL,
    PRIMARY KEY (principal, target, unit, start)
  ) STRICT, WITHOUT ROWID;

  CREATE TABLE marketOrders (
    id TEXT PRIMARY KEY REFERENCES sends,
    account TEXT NOT NULL,
    principal TEXT NOT NULL,
    status TEXT NOT NULL,
    record TEXT NOT NULL,
    signedAt INTEGER
  ) STRICT;
  CREATE INDEX marketOrdersByAge ON marketOrders (account, principal);
  CREATE INDEX marketOrdersPending ON marketOrders (account, principal) WHERE status IN ('open', 'unknown');

  -- An exchange's Retry-After, as a Unix time in milliseconds.
  CREATE TABLE marketPauses (server TEXT PRIMARY KEY, until INTEGER NOT NULL) STRICT;

  CREATE TABLE paperHoldings (
    account TEXT NOT NULL,
    principal TEXT NOT NULL REFERENCES principals ON DELETE CASCADE,
    record TEXT NOT NULL,
    PRIMARY KEY (account, principal)
  ) STRICT;

  CREATE TABLE outreachContacts (
    id TEXT PRIMARY KEY,
    principal TEXT NOT NULL REFERENCES principals ON DELETE CASCADE,
    address TEXT NOT NULL,
    name TEXT NOT NULL,
    UNIQUE (principal, address)
  ) STRICT;

  -- It outlives its principal and its account, since an opt-out may still come.
  CREATE TABLE outreachConversations (
    id TEXT PRIMARY KEY,
    principal TEXT NOT NULL,
    app TEXT NOT NULL,
    mailbox TEXT NOT NULL,
    address TEXT NOT NULL,
    person TEXT NOT NULL,
    name TEXT NOT NULL,
    token TEXT NOT NULL UNIQUE,
    stepsSha256 TEXT NOT NULL,
    steps INTEGER NOT NULL,
    startedAt INTEGER NOT NULL,
    next INTEGER NOT NULL,
    paused INTEGER NOT NULL,
    result TEXT,
    note TEXT
  ) STRICT;
  CREATE INDEX outreachByPrincipal ON outreachConversations (principal, app, person);
  CREATE INDEX outreachByPerson ON outreachConversations (person, mailbox);

  -- delay is in milliseconds. An empty subject follows up in the thread.
  CREATE TABLE outreachSteps (
    conversation TEXT NOT NULL REFERENCES outreachConversations,
    step INTEGER NOT NULL,
    subject TEXT NOT NULL,
    text TEXT NOT NULL,
    delay INTEGER NOT NULL,
    PRIMARY KEY (conversation, step)
  ) STRICT;

  -- One of ours has its send's id, and an outcome. One that was received has no outcome.
  CREATE TABLE outreachMails (
    id TEXT PRIMARY KEY,
    conversation TEXT NOT NULL REFERENCES outreachConversations,
    kind TEXT NOT NULL,
    step INTEGER,
    at INTEGER NOT NULL,
    messageId TEXT,
    sender TEXT,
    subject TEXT,
    text TEXT,
    outcome TEXT,
    problem TEXT
  ) STRICT;
  CREATE INDEX outreachMailsByConversation ON outreachMails (conversation);
  CREATE INDEX outreachMailsByMessageId ON outreachMails (messageId);
  CREATE UNIQUE INDEX outreachStepsGoOnce ON outreachMails (conversation, step) WHERE outcome != 'failed';

  -- Opt-outs and hard bounces. Nothing deletes from it.
  CREATE TABLE outreachEndings (
    address TEXT NOT NULL,
    ending TEXT NOT NULL,
    at INTEGER NOT NULL,
    PRIMARY KEY (address, ending)
  ) STRICT;

  CREATE TABLE outreachCursors (
    mailbox TEXT NOT NULL,
    folder TEXT NOT NULL,
    uidValidity TEXT NOT NULL,
    next INTEGER NOT NULL,
    PRIMARY KEY (mailbox, folder)
  ) STRICT;
  `,
  `
  -- What agents have told a unit's twin.
  CREATE TABLE twinObjects (unit TEXT PRIMARY KEY COLLATE NOCASE, record TEXT NOT NULL) STRICT;

  -- The SO-100 has a model of its own now. Its units were rehearsed on the SO-101's.
  UPDATE units SET record = json_set(record, '$.profile.model', 'so100', '$.twin.devices[0].device', 'so100')
    WHERE record ->> '$.profile.id' = 'so100' AND record ->> '$.profile.model' = 'so101';

  -- 0.75 was filled in where the owner gave no field of view.
  UPDATE units SET record = json_remove(record, '$.camera.fov') WHERE record ->> '$.camera.fov' = 0.75;

  -- A printer that was added with no --travel got an example's, which counts only where its firmware confirms it.
  UPDATE units SET record = json_set(record, '$.profile.exampleTravel', json('true'))
    WHERE record ->> '$.profile.id' = 'marlin' AND (record ->> '$.profile.travel.x' = '[0,220]'
      OR record ->> '$.profile.travel.y' = '[0,220]' OR record ->> '$.profile.travel.z' = '[0,250]');

  -- The grants under which an order was placed. It is cancelled when they have all ended.
  CREATE TABLE orderGrants (
    orderId TEXT NOT NULL REFERENCES marketOrders ON DELETE CASCADE,
    grantId TEXT NOT NULL,
    PRIMARY KEY (orderId, grantId)
  ) STRICT, WITHOUT ROWID;
  INSERT INTO orderGrants SELECT marketOrders.id, grants.id FROM marketOrders JOIN sends USING (id)
    JOIN grants ON grants.principal = sends.principal AND grants.target = sends.target WHERE status IN ('open', 'unknown');

  -- The owner's name in a room is reserved now. An agent that took it would go on reading what is meant for the owner.
  DELETE FROM roomNames
    WHERE name = 'the owner' AND principal IS NOT (SELECT id FROM principals WHERE name = 'the owner');

  -- Worlds that close when the script that launched them ends.
  CREATE TABLE scriptWorlds (
    embodiment TEXT PRIMARY KEY REFERENCES embodiments ON DELETE CASCADE,
    script TEXT NOT NULL
  ) STRICT;

  -- A backup adds a row for each loaded world, and the host fills in its snapshot.
  CREATE TABLE worldCheckpoints (
    embodiment TEXT PRIMARY KEY REFERENCES embodiments ON DELETE CASCADE,
    snapshot TEXT
  ) STRICT;

  -- The journal up to the record seq, whose hash this is, has moved to a file. recordedIn is the record that says so.
  CREATE TABLE archives (
    recordedIn INTEGER PRIMARY KEY,
    seq INTEGER NOT NULL,
    hash TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    file TEXT NOT NULL
  ) STRICT;

  -- The journal was found cut short after the record lastKept, and went on from the record seq, whose hash this is.
  CREATE TABLE journalGaps (
    seq INTEGER PRIMARY KEY,
    hash TEXT NOT NULL,
    lastKept INTEGER NOT NULL,
    acceptedIn INTEGER
  ) STRICT;
  `,
  `
  -- A unit has a list of cameras, each with a name.
  UPDATE units SET record = json_remove(
    json_set(record, '$.cameras', json_array(json_insert(record -> '$.camera', '$.name', 'real'))), '$.camera'
  ) WHERE json_type(record, '$.camera') = 'object';
  `,
  `
  -- A command that acts as the owner. Its credential, and the grants in this JSON list, end with it.
  CREATE TABLE ownerSessions (
    id TEXT PRIMARY KEY,
    credentialHash TEXT NOT NULL UNIQUE,
    grants TEXT NOT NULL,
    expiresAt TEXT NOT NULL
  ) STRICT;
  `,
];
