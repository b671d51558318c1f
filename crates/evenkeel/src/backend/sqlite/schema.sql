-- Evenkeel's tables for SQLite, format 1. Keys are blobs, so that they compare as bytes.
-- Every statement can be repeated.
CREATE TABLE IF NOT EXISTS evenkeel_format (format INTEGER PRIMARY KEY);
INSERT INTO evenkeel_format SELECT 1 WHERE NOT EXISTS (SELECT 1 FROM evenkeel_format);

CREATE TABLE IF NOT EXISTS evenkeel_namespaces (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    revision INTEGER NOT NULL DEFAULT 0,
    commit_id INTEGER NOT NULL,
    floor INTEGER NOT NULL DEFAULT 0,
    roll_call INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE IF NOT EXISTS evenkeel_entries (
    namespace_id INTEGER NOT NULL,
    key BLOB NOT NULL,
    revision INTEGER NOT NULL,
    commit_id INTEGER NOT NULL,
    created_revision INTEGER NOT NULL,
    created_commit_id INTEGER NOT NULL,
    value BLOB NOT NULL,
    PRIMARY KEY (namespace_id, key)
);
CREATE INDEX IF NOT EXISTS evenkeel_entries_by_revision ON evenkeel_entries (namespace_id, revision);

CREATE TABLE IF NOT EXISTS evenkeel_marks (
    namespace_id INTEGER NOT NULL,
    kind TEXT NOT NULL,
    key BLOB NOT NULL,
    revision INTEGER NOT NULL,
    PRIMARY KEY (namespace_id, kind, key)
);
CREATE INDEX IF NOT EXISTS evenkeel_marks_by_revision ON evenkeel_marks (namespace_id, revision);

CREATE TABLE IF NOT EXISTS evenkeel_commits (
    namespace_id INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    commit_id INTEGER NOT NULL,
    request BLOB NOT NULL,
    fingerprint INTEGER NOT NULL,
    at_ms INTEGER NOT NULL,
    PRIMARY KEY (namespace_id, revision)
) WITHOUT ROWID;
CREATE UNIQUE INDEX IF NOT EXISTS evenkeel_commits_by_request ON evenkeel_commits (request, namespace_id);

-- AUTOINCREMENT, because a node deletes rows by ids that it read earlier: an id must never be used again.
CREATE TABLE IF NOT EXISTS evenkeel_inbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    namespace TEXT NOT NULL DEFAULT 'default',
    touched TEXT,
    is_prefix BOOLEAN DEFAULT FALSE
);
CREATE INDEX IF NOT EXISTS evenkeel_inbox_by_namespace ON evenkeel_inbox (namespace, id);

CREATE TABLE IF NOT EXISTS evenkeel_members (
    id INTEGER PRIMARY KEY,
    namespace_id INTEGER NOT NULL,
    sequence INTEGER NOT NULL,
    expires_ms INTEGER NOT NULL,
    is_evicted BOOLEAN NOT NULL DEFAULT FALSE,
    report TEXT NOT NULL
);

-- The fence: inserting a token into this view fails unless its member is alive. The insert takes the write lock,
-- so the member cannot be removed until the transaction ends.
CREATE VIEW IF NOT EXISTS evenkeel_fence AS SELECT NULL AS token WHERE FALSE;
CREATE TRIGGER IF NOT EXISTS evenkeel_fence_check INSTEAD OF INSERT ON evenkeel_fence BEGIN
    SELECT RAISE(ROLLBACK, 'evenkeel: the fence refused this write, because its pin or claim has been lost')
    WHERE NOT EXISTS (
        SELECT 1 FROM evenkeel_members
        WHERE id = NEW.token AND expires_ms > (julianday('now') - 2440587.5) * 86400000
    );
END;
