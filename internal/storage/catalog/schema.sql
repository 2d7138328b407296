-- Arguments are AMQP field tables, without their length prefix. SQLite does not
-- notice a changed value, so each row has a checksum of its other columns.

CREATE TABLE state (
    -- Grows by one with each change.
    revision          INTEGER NOT NULL,
    -- The highest id that a virtual host, an exchange or a binding ever had.
    last_id           INTEGER NOT NULL,
    -- The highest id that a queue or a delay log ever had.
    last_log_id       INTEGER NOT NULL,
    -- The last saved reading of the broker's clock, in milliseconds.
    clock_time        INTEGER NOT NULL,
    clock_offset      INTEGER NOT NULL,
    -- Whether guest only stands in until the first user is defined.
    provisional_guest INTEGER NOT NULL,
    -- A checksum of these statements, as SQLite holds them.
    layout            INTEGER NOT NULL,
    checksum          INTEGER NOT NULL
) STRICT;

CREATE TABLE vhosts (
    id       INTEGER PRIMARY KEY,
    name     TEXT NOT NULL UNIQUE,
    checksum INTEGER NOT NULL
) STRICT;

CREATE TABLE exchanges (
    id          INTEGER PRIMARY KEY,
    vhost       INTEGER NOT NULL REFERENCES vhosts ON DELETE CASCADE,
    name        TEXT NOT NULL,
    type        TEXT NOT NULL,
    durable     INTEGER NOT NULL,
    auto_delete INTEGER NOT NULL,
    internal    INTEGER NOT NULL,
    arguments   BLOB,
    -- The id under which its delayed messages are stored, or 0.
    delay_log   INTEGER NOT NULL,
    -- Whether the wait of x-auto-delete-after is running.
    in_grace    INTEGER NOT NULL,
    -- Whether it has had a binding that is not stored, which a start ends.
    was_bound   INTEGER NOT NULL,
    checksum    INTEGER NOT NULL,
    UNIQUE (vhost, name)
) STRICT;

CREATE TABLE queues (
    -- Messages are stored under this id, so it is never used again.
    id               INTEGER PRIMARY KEY,
    vhost            INTEGER NOT NULL REFERENCES vhosts ON DELETE CASCADE,
    name             TEXT NOT NULL,
    -- 'park' or 'keep' for an exclusive queue, and '' for any other.
    on_owner_exit    TEXT NOT NULL,
    -- 'unused', 'drained', or '' without auto-delete.
    auto_delete_when TEXT NOT NULL,
    arguments        BLOB,
    -- For x-expires, in Unix milliseconds. Set only while the broker is stopped.
    unused_since     INTEGER NOT NULL,
    in_grace         INTEGER NOT NULL,
    -- The HMAC-SHA256 of x-owner-token, and its key.
    token_salt       BLOB,
    token_hash       BLOB,
    -- The times to live that its older messages have, as the broker encodes them.
    earlier_ttls     BLOB,
    checksum         INTEGER NOT NULL,
    UNIQUE (vhost, name)
) STRICT;

CREATE TABLE bindings (
    id          INTEGER PRIMARY KEY,
    source      INTEGER NOT NULL REFERENCES exchanges ON DELETE CASCADE,
    to_queue    INTEGER REFERENCES queues ON DELETE CASCADE,
    to_exchange INTEGER REFERENCES exchanges ON DELETE CASCADE,
    key         TEXT NOT NULL,
    arguments   BLOB,
    checksum    INTEGER NOT NULL,
    CHECK ((to_queue IS NULL) <> (to_exchange IS NULL))
) STRICT;
CREATE INDEX bindings_source ON bindings (source);
CREATE INDEX bindings_to_queue ON bindings (to_queue) WHERE to_queue IS NOT NULL;
CREATE INDEX bindings_to_exchange ON bindings (to_exchange) WHERE to_exchange IS NOT NULL;

CREATE TABLE users (
    name          TEXT PRIMARY KEY,
    -- Starts with the name of its scheme. Empty for a user with no password.
    password_hash TEXT NOT NULL,
    -- Separated by commas.
    tags          TEXT NOT NULL,
    checksum      INTEGER NOT NULL
) STRICT;

CREATE TABLE permissions (
    user      TEXT NOT NULL REFERENCES users ON DELETE CASCADE,
    vhost     INTEGER NOT NULL REFERENCES vhosts ON DELETE CASCADE,
    configure TEXT NOT NULL,
    write     TEXT NOT NULL,
    read      TEXT NOT NULL,
    checksum  INTEGER NOT NULL,
    PRIMARY KEY (user, vhost)
) STRICT;

-- Policies, limits and other settings, each a JSON value. One belongs to a
-- virtual host, to a user, or with neither to the broker.
CREATE TABLE parameters (
    vhost     INTEGER REFERENCES vhosts ON DELETE CASCADE,
    user      TEXT REFERENCES users ON DELETE CASCADE,
    component TEXT NOT NULL,
    name      TEXT NOT NULL,
    value     TEXT NOT NULL,
    checksum  INTEGER NOT NULL
) STRICT;
CREATE INDEX parameters_key ON parameters (component, name, vhost, user);

CREATE TABLE topic_permissions (
    user     TEXT NOT NULL REFERENCES users ON DELETE CASCADE,
    vhost    INTEGER NOT NULL REFERENCES vhosts ON DELETE CASCADE,
    exchange TEXT NOT NULL,
    write    TEXT NOT NULL,
    read     TEXT NOT NULL,
    checksum INTEGER NOT NULL,
    PRIMARY KEY (user, vhost, exchange)
) STRICT;

-- An event outlives its virtual host, so it refers to no row.
CREATE TABLE events (
    -- Not the rowid, so that this table too has an index to be checked against.
    number     INTEGER NOT NULL UNIQUE,
    id         INTEGER NOT NULL,
    -- In Unix nanoseconds.
    time       INTEGER NOT NULL,
    vhost_id   INTEGER NOT NULL,
    vhost      TEXT NOT NULL,
    kind       TEXT NOT NULL,
    name       TEXT NOT NULL,
    action     TEXT NOT NULL,
    rule       TEXT NOT NULL,
    connection TEXT NOT NULL,
    user       TEXT NOT NULL,
    messages   INTEGER NOT NULL,
    via        TEXT NOT NULL,
    address    TEXT NOT NULL,
    checksum   INTEGER NOT NULL
) STRICT;

-- The audit trail. Its first columns are those of events.
CREATE TABLE audit (
    number     INTEGER NOT NULL UNIQUE,
    id         INTEGER NOT NULL,
    time       INTEGER NOT NULL,
    vhost_id   INTEGER NOT NULL,
    vhost      TEXT NOT NULL,
    kind       TEXT NOT NULL,
    name       TEXT NOT NULL,
    action     TEXT NOT NULL,
    rule       TEXT NOT NULL,
    connection TEXT NOT NULL,
    user       TEXT NOT NULL,
    messages   INTEGER NOT NULL,
    via        TEXT NOT NULL,
    address    TEXT NOT NULL,
    details    TEXT NOT NULL,
    -- How many like actions it stands for, and the time of the first.
    count      INTEGER NOT NULL,
    since      INTEGER NOT NULL,
    -- Whether it was made with the broker stopped, and is not in the log yet.
    unlogged   INTEGER NOT NULL,
    checksum   INTEGER NOT NULL
) STRICT;
