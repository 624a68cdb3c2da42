-- The tables of a SQLite store, with `rowid` where order matters. Procrastinate's own are made just before.
CREATE TABLE formats (part text PRIMARY KEY, version integer NOT NULL);
CREATE DOMAIN blob AS bytea;
CREATE DOMAIN id AS text COLLATE "C";

CREATE TABLE events (run id, seq integer, kind text NOT NULL, body bytea NOT NULL, PRIMARY KEY (run, seq));
CREATE TABLE contracts (digest id PRIMARY KEY, body bytea NOT NULL);
CREATE TABLE mail (run id, key id, body bytea NOT NULL, rowid bigserial, PRIMARY KEY (run, key));
CREATE TABLE runs (number bigserial PRIMARY KEY, id id NOT NULL UNIQUE, agent id NOT NULL, "user" id,
                   status text NOT NULL, touched float8 NOT NULL, due float8, asks boolean NOT NULL DEFAULT false,
                   job bigint, placed float8, pause float8);
CREATE INDEX ON runs (status, number);
CREATE INDEX ON runs ("user", number) WHERE "user" IS NOT NULL;
CREATE INDEX ON runs (agent, coalesce("user", '')) WHERE status = 'running';
CREATE INDEX ON runs (due) WHERE due IS NOT NULL;
CREATE INDEX ON runs (number) WHERE asks;
CREATE TABLE claims (holder id, name id, amount text NOT NULL, until float8, PRIMARY KEY (holder, name));
CREATE INDEX ON claims (name, until);
CREATE TABLE totals (name id PRIMARY KEY, total text NOT NULL);
CREATE TABLE tokens (digest id PRIMARY KEY, subject id NOT NULL, body bytea NOT NULL, rowid bigserial);
CREATE TABLE notices (at float8 NOT NULL, action text NOT NULL, subject id, "by" text, detail text NOT NULL,
                      rowid bigserial PRIMARY KEY);
CREATE INDEX ON notices (subject);
CREATE TABLE tallies (block bigint PRIMARY KEY, edition integer NOT NULL, stamp text NOT NULL, body bytea NOT NULL);
CREATE TABLE alarms (key id PRIMARY KEY, agent id NOT NULL, at float8 NOT NULL, subject id, lane id NOT NULL,
                     body bytea NOT NULL, rowid bigserial, job bigint);
CREATE INDEX ON alarms (subject) WHERE subject IS NOT NULL;
CREATE TABLE settings (salt text NOT NULL, key text);
INSERT INTO settings VALUES (md5(gen_random_uuid()::text), NULL);
-- What is a file beside a SQLite store. In an encrypted one, `sealed` is all of it.
CREATE TABLE shelves (name id PRIMARY KEY, id bigserial UNIQUE, version bigint NOT NULL DEFAULT 0,
                      counter bigint NOT NULL DEFAULT 0, sealed bytea);

-- A lock with no holder is that of an attempt at a write. It outlasts the lease, as the attempt may.
CREATE TABLE holders (id bigint PRIMARY KEY, process text NOT NULL, seen timestamptz NOT NULL DEFAULT now());
CREATE TABLE locks (name id PRIMARY KEY, holder bigint REFERENCES holders ON DELETE CASCADE, taker bigint NOT NULL,
                    since timestamptz NOT NULL DEFAULT now());
CREATE INDEX ON locks (holder);

CREATE FUNCTION fence(lease bigint) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    PERFORM FROM holders WHERE id = lease FOR KEY SHARE;
    IF NOT FOUND THEN RAISE 'this process was out of touch for too long, and has lost its runs'; END IF;
END $$;

-- A standby that takes over may lack the last events of a run, whose owner must then not write on.
CREATE FUNCTION on_event() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF NOT EXISTS (SELECT FROM events WHERE run = NEW.run AND seq = NEW.seq - 1) THEN
        RAISE 'it has lost event % of run %', NEW.seq - 1, NEW.run;
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER in_order BEFORE INSERT ON events FOR EACH ROW WHEN (NEW.seq > 1) EXECUTE FUNCTION on_event();

-- The number of each process's last transaction, by which it learns whether a commit with no reply went through.
CREATE TABLE writers (id bigint PRIMARY KEY, number bigint NOT NULL, at timestamptz NOT NULL DEFAULT now());

CREATE FUNCTION begin_write(mark text, writer bigint, this bigint) RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN
    IF (SELECT coalesce(key, '') FROM settings) != mark THEN
        RAISE 'its key has been changed; start this program with the new one';
    END IF;
    IF current_setting('synchronous_commit') = 'off' THEN SET LOCAL synchronous_commit = on; END IF;
    INSERT INTO writers VALUES (writer, this) ON CONFLICT (id) DO UPDATE SET number = this, at = now()
    WHERE writers.number != this;
    RETURN FOUND;
END $$;

-- Without this, and their low priority, each look for a job would go through the timers of all the runs that wait.
CREATE INDEX ON procrastinate_jobs (scheduled_at) WHERE status = 'todo';

CREATE FUNCTION defer(task text, agent text, subject text, at float8, priority bigint, lane text) RETURNS bigint
LANGUAGE plpgsql AS $$ BEGIN
    RETURN (procrastinate_defer_jobs_v1(ARRAY[(
        task || ' ' || md5(agent), task,
        CASE WHEN at > extract(epoch FROM now()) + 60 THEN -1000 ELSE priority END,
        lane, NULL, jsonb_build_object('id', subject),
        CASE WHEN at > extract(epoch FROM now()) THEN to_timestamp(least(at, 9e11)) END
    )::procrastinate_job_to_defer_v1]))[1];
END $$;

-- A run that can go on has either an owner or a job. The job commits with whatever leaves it without an owner.
CREATE FUNCTION place(name text, news boolean, orphan boolean DEFAULT false) RETURNS void LANGUAGE plpgsql AS $$
DECLARE it runs; at float8; ahead bigint;
BEGIN
    SELECT * INTO it FROM runs WHERE id = place.name FOR NO KEY UPDATE;
    IF NOT FOUND OR EXISTS (SELECT FROM locks WHERE locks.name = it.id) THEN RETURN; END IF;
    at := CASE WHEN it.status = 'running' THEN 0 WHEN it.status != 'waiting' THEN NULL
               WHEN EXISTS (SELECT FROM mail WHERE run = it.id) THEN 0 ELSE it.due END;
    IF it.job IS NOT NULL THEN DELETE FROM procrastinate_jobs WHERE id = it.job AND status = 'todo'; END IF;
    IF at IS NULL THEN RETURN; END IF;
    -- One that its last owner got no further waits longer each time. A busy user's go to the back,
    -- and those whose owner was lost to the front.
    it.pause := CASE WHEN news OR it.placed IS DISTINCT FROM it.touched THEN 0 ELSE least(it.pause * 2 + 0.02, 60) END;
    SELECT count(*) INTO ahead FROM (SELECT FROM runs WHERE agent = it.agent AND status = 'running'
                                     AND coalesce("user", '') = coalesce(it."user", '') LIMIT 100) AS theirs;
    at := greatest(at, extract(epoch FROM now()) + it.pause - 0.1);
    UPDATE runs SET job = defer('carry', it.agent, it.id, at, CASE WHEN orphan THEN 1 ELSE -ahead END, NULL),
                    placed = touched, pause = it.pause
    WHERE id = it.id;
END $$;

CREATE FUNCTION on_release() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    PERFORM place(OLD.name, false, NOT EXISTS (SELECT FROM holders WHERE id = OLD.holder));
    RETURN NULL;
END $$;
CREATE TRIGGER released AFTER DELETE ON locks FOR EACH ROW EXECUTE FUNCTION on_release();

CREATE FUNCTION on_mail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    PERFORM place(NEW.run, true);
    RETURN NULL;
END $$;
CREATE TRIGGER posted AFTER INSERT ON mail FOR EACH ROW EXECUTE FUNCTION on_mail();

-- Procrastinate does the jobs of one lock in order, and would hold them all up for one that is not due yet.
CREATE FUNCTION on_alarm() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF TG_OP = 'DELETE' THEN
        DELETE FROM procrastinate_jobs WHERE id = OLD.job AND status = 'todo';
    ELSE
        UPDATE alarms SET job = defer('ring', agent, key, at, 0,
                                      CASE WHEN at < extract(epoch FROM now()) + 0.5 THEN nullif(lane, '') END)
        WHERE key = NEW.key;
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER armed AFTER INSERT OR DELETE ON alarms FOR EACH ROW EXECUTE FUNCTION on_alarm();
