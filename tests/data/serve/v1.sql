-- A server's database in format 1. It is never changed.
PRAGMA application_id = 1970300530;
PRAGMA user_version = 1;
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
CREATE TABLE watched (input TEXT NOT NULL, sample TEXT NOT NULL, job INTEGER NOT NULL, PRIMARY KEY (input, sample));
CREATE TABLE deliveries (id INTEGER PRIMARY KEY, body TEXT NOT NULL, tries INTEGER NOT NULL, due_at REAL NOT NULL);
CREATE INDEX deliveries_by_turn ON deliveries (due_at, id);
CREATE TABLE uploads (path TEXT PRIMARY KEY);
INSERT INTO jobs (record) VALUES ('{"job":{"id":1,"state":"running","input":"in.png","output":"running.png","options":{"model":["lanczos"],"scale":3},"command":"upframe in.png -o running.png --model=lanczos --scale=3","priority":0,"frames":0,"total_frames":null,"fps":null,"remaining_seconds":null,"phase":"rendering","error":null,"warnings":[],"attempts":1,"created_at":1700000000.0,"started_at":1700000001.0,"ended_at":null},"claim":"/data/running.png","mark":"0000000000000001","idempotency":null,"crashes":0,"interruptions":0,"has_chunks":false,"done":null}');
INSERT INTO jobs (record) VALUES ('{"job":{"id":2,"state":"queued","input":"in.png","output":"queued.png","options":{"model":["lanczos"],"scale":3},"command":"upframe in.png -o queued.png --model=lanczos --scale=3","priority":7,"frames":0,"total_frames":null,"fps":null,"remaining_seconds":null,"phase":null,"error":null,"warnings":[],"attempts":0,"created_at":1700000000.0,"started_at":null,"ended_at":null},"claim":"/data/queued.png","mark":"0000000000000002","idempotency":{"key":"k1","request":{}},"crashes":0,"interruptions":0,"has_chunks":false,"done":null}');
INSERT INTO jobs (record) VALUES ('{"job":{"id":3,"state":"paused","input":"in.png","output":"paused.png","options":{"model":["lanczos"],"scale":3},"command":"upframe in.png -o paused.png --model=lanczos --scale=3","priority":0,"frames":0,"total_frames":null,"fps":null,"remaining_seconds":null,"phase":null,"error":null,"warnings":[],"attempts":0,"created_at":1700000000.0,"started_at":null,"ended_at":null},"claim":"/data/paused.png","mark":"0000000000000003","idempotency":null,"crashes":0,"interruptions":0,"has_chunks":false,"done":null}');
INSERT INTO jobs (record) VALUES ('{"job":{"id":4,"state":"running","input":"in.png","output":"suspect.png","options":{"model":["lanczos"],"scale":3},"command":"upframe in.png -o suspect.png --model=lanczos --scale=3","priority":0,"frames":0,"total_frames":null,"fps":null,"remaining_seconds":null,"phase":"starting","error":null,"warnings":[],"attempts":20,"created_at":1700000000.0,"started_at":1700000001.0,"ended_at":null},"claim":"/data/suspect.png","mark":"0000000000000004","idempotency":null,"crashes":0,"interruptions":19,"has_chunks":false,"done":null}');
INSERT INTO jobs (record) VALUES ('{"job":{"id":5,"state":"failed","input":"in.png","output":"old.png","options":{"model":["lanczos"],"scale":3},"command":"upframe in.png -o old.png --model=lanczos --scale=3","priority":0,"frames":0,"total_frames":null,"fps":null,"remaining_seconds":null,"phase":null,"error":{"kind":"input","message":"in.png: is damaged"},"warnings":[],"attempts":1,"created_at":1700000000.0,"started_at":1700000001.0,"ended_at":1700000002.0},"claim":"/data/old.png","mark":"0000000000000005","idempotency":null,"crashes":0,"interruptions":0,"has_chunks":false,"done":null}');
