"""The tables of a SQLite store, version by version."""

MIGRATIONS = (
    # `events` is the truth. `runs`, `claims` and `totals` index it, and change in the same transactions.
    """
    CREATE TABLE events (run TEXT NOT NULL, seq INTEGER NOT NULL, kind TEXT NOT NULL, body TEXT NOT NULL,
                         PRIMARY KEY (run, seq));
    CREATE TABLE contracts (digest TEXT PRIMARY KEY, body TEXT NOT NULL);
    CREATE TABLE mail (run TEXT NOT NULL, key TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (run, key));
    CREATE TABLE runs (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, agent TEXT NOT NULL, user TEXT,
                       status TEXT NOT NULL);
    CREATE INDEX runs_by_status ON runs (status);
    CREATE TABLE claims (holder TEXT NOT NULL, name TEXT NOT NULL, amount TEXT NOT NULL, until REAL,
                         PRIMARY KEY (holder, name));
    CREATE INDEX claims_by_end ON claims (name, until);
    CREATE TABLE totals (name TEXT PRIMARY KEY, total TEXT NOT NULL);
    """,
    # `user` is a digest in an encrypted store. `key` is the mark of its key. `tallies` is only a cache.
    # `due` and `asks` only narrow a search, so it is safe to take any older run for both.
    """
    ALTER TABLE runs ADD COLUMN touched REAL NOT NULL DEFAULT 0;
    UPDATE runs SET touched = coalesce((SELECT body ->> 'at' FROM events WHERE run = id ORDER BY seq DESC LIMIT 1), 0);
    ALTER TABLE runs ADD COLUMN due REAL;
    ALTER TABLE runs ADD COLUMN asks INTEGER NOT NULL DEFAULT 0;
    UPDATE runs SET due = 0, asks = 1 WHERE status IN ('waiting', 'running', 'failed');
    CREATE INDEX runs_by_due ON runs (due) WHERE due IS NOT NULL;
    CREATE INDEX runs_that_ask ON runs (number) WHERE asks;
    CREATE TABLE tokens (digest TEXT PRIMARY KEY, subject TEXT NOT NULL, body TEXT NOT NULL);
    CREATE INDEX runs_by_user ON runs (user) WHERE user IS NOT NULL;
    CREATE TABLE notices (at REAL NOT NULL, action TEXT NOT NULL, subject TEXT, by TEXT, detail TEXT NOT NULL);
    CREATE INDEX notices_by_subject ON notices (subject);
    CREATE TABLE tallies (block INTEGER PRIMARY KEY, edition INTEGER NOT NULL, stamp TEXT NOT NULL, body BLOB NOT NULL);
    CREATE TABLE settings (salt TEXT NOT NULL, key TEXT);
    INSERT INTO settings VALUES (hex(randomblob(16)), NULL)
    """,
    # `moved` names the PostgreSQL store that has taken over, after which nothing may be written here.
    """
    CREATE TABLE alarms (key TEXT PRIMARY KEY, agent TEXT NOT NULL, at REAL NOT NULL, subject TEXT, lane TEXT NOT NULL,
                         body TEXT NOT NULL);
    CREATE INDEX alarms_by_time ON alarms (agent, at);
    CREATE INDEX alarms_by_subject ON alarms (subject) WHERE subject IS NOT NULL;
    ALTER TABLE settings ADD COLUMN moved TEXT
    """,
)
"""The format's version is how many of these a file has had. Add to the list; never edit it."""
