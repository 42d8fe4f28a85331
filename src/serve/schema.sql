-- Format 1. A job is its record, in JSON; the other columns are there to be indexed.
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    record TEXT NOT NULL,
    state TEXT AS (record ->> '$.job.state') STORED,
    priority INTEGER AS (record ->> '$.job.priority') STORED,
    ended_at REAL AS (record ->> '$.job.ended_at') STORED,
    claim TEXT AS (record ->> '$.claim') STORED,
    idempotency_key TEXT AS (record ->> '$.idempotency.key') STORED UNIQUE
);
CREATE INDEX jobs_by_state ON jobs (state, id);
CREATE INDEX jobs_by_turn ON jobs (state, priority DESC, id);
CREATE INDEX jobs_by_claim ON jobs (claim, state);
CREATE INDEX jobs_by_end ON jobs (ended_at);

-- Counting the rows would take longer as the queue grows.
CREATE TABLE counts (state TEXT PRIMARY KEY, jobs INTEGER NOT NULL);
CREATE TRIGGER count_new AFTER INSERT ON jobs BEGIN
    INSERT INTO counts VALUES (new.state, 1) ON CONFLICT DO UPDATE SET jobs = jobs + 1;
END;
CREATE TRIGGER count_changed AFTER UPDATE ON jobs WHEN old.state != new.state BEGIN
    UPDATE counts SET jobs = jobs - 1 WHERE state = old.state;
    INSERT INTO counts VALUES (new.state, 1) ON CONFLICT DO UPDATE SET jobs = jobs + 1;
END;
CREATE TRIGGER count_removed AFTER DELETE ON jobs BEGIN
    UPDATE counts SET jobs = jobs - 1 WHERE state = old.state;
END;

-- The files that have been taken from watched folders, each with a hash of its size and samples, and its job.
CREATE TABLE watched (input TEXT NOT NULL, sample TEXT NOT NULL, job INTEGER NOT NULL, PRIMARY KEY (input, sample));

-- What the webhook has yet to be told.
CREATE TABLE deliveries (id INTEGER PRIMARY KEY, body TEXT NOT NULL, tries INTEGER NOT NULL, due_at REAL NOT NULL);
CREATE INDEX deliveries_by_turn ON deliveries (due_at, id);

-- The files of uploads in progress, which a kill would leave behind.
CREATE TABLE uploads (path TEXT PRIMARY KEY);
