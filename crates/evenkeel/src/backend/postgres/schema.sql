-- Evenkeel's tables and functions for PostgreSQL, format 1. Keys are bytea, so that they compare as bytes.
-- Every statement can be repeated.
CREATE TABLE IF NOT EXISTS evenkeel_format (format bigint PRIMARY KEY);
INSERT INTO evenkeel_format SELECT 1 WHERE NOT EXISTS (TABLE evenkeel_format);

CREATE TABLE IF NOT EXISTS evenkeel_namespaces (
    id bigint PRIMARY KEY,
    name text NOT NULL UNIQUE,
    revision bigint NOT NULL DEFAULT 0,
    commit_id bigint NOT NULL,
    floor bigint NOT NULL DEFAULT 0,
    roll_call bigint NOT NULL DEFAULT 0
) WITH (fillfactor = 20);

CREATE TABLE IF NOT EXISTS evenkeel_entries (
    namespace_id bigint NOT NULL,
    revision bigint NOT NULL,
    commit_id bigint NOT NULL,
    created_revision bigint NOT NULL,
    created_commit_id bigint NOT NULL,
    key bytea NOT NULL,
    value bytea NOT NULL,
    PRIMARY KEY (namespace_id, key)
);
-- Every entry meets the condition. It keeps lookups by key from using this index, as plans made on an empty table would.
CREATE INDEX IF NOT EXISTS evenkeel_entries_by_revision ON evenkeel_entries (namespace_id, revision) WHERE revision > 0;

CREATE TABLE IF NOT EXISTS evenkeel_marks (
    namespace_id bigint NOT NULL,
    revision bigint NOT NULL,
    kind text COLLATE "C" NOT NULL,
    key bytea NOT NULL,
    PRIMARY KEY (key, kind, namespace_id)
);
CREATE INDEX IF NOT EXISTS evenkeel_marks_by_revision ON evenkeel_marks (namespace_id, revision);

CREATE TABLE IF NOT EXISTS evenkeel_commits (
    namespace_id bigint NOT NULL,
    revision bigint NOT NULL,
    commit_id bigint NOT NULL,
    fingerprint bigint NOT NULL,
    at timestamptz NOT NULL,
    -- The namespace's id and then the request's. As one column, only its own index can be chosen to find it.
    request bytea NOT NULL UNIQUE,
    PRIMARY KEY (namespace_id, revision)
);

CREATE TABLE IF NOT EXISTS evenkeel_inbox (
    id bigint GENERATED ALWAYS AS IDENTITY,
    namespace text NOT NULL DEFAULT 'default',
    touched text,
    is_prefix boolean DEFAULT false,
    PRIMARY KEY (namespace, id)
);

CREATE TABLE IF NOT EXISTS evenkeel_members (
    id bigint PRIMARY KEY,
    namespace_id bigint NOT NULL,
    sequence bigint NOT NULL,
    expires timestamptz NOT NULL,
    is_evicted boolean NOT NULL DEFAULT false,
    report bytea NOT NULL
) WITH (fillfactor = 50);

-- Apart from the member, so that a fence neither blocks renewals nor fails because of one.
CREATE TABLE IF NOT EXISTS evenkeel_fences (id bigint PRIMARY KEY);

-- Whether a member is alive. If so, it cannot be removed until this transaction ends.
CREATE OR REPLACE FUNCTION evenkeel_hold(member bigint) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM evenkeel_fences WHERE id = member FOR KEY SHARE;
    RETURN FOUND AND EXISTS (SELECT FROM evenkeel_members WHERE id = member AND expires > clock_timestamp());
END $$;

-- The fence, for users' own transactions. It runs with its owner's rights, so that they need no grant on our tables.
CREATE OR REPLACE FUNCTION evenkeel_fence(token bigint) RETURNS void LANGUAGE plpgsql SECURITY DEFINER AS $$
BEGIN
    IF NOT evenkeel_hold(token) THEN
        RAISE 'evenkeel: the fence refused this write, because its pin or claim has been lost' USING ERRCODE = 'EK001';
    END IF;
END $$;
DO $$ BEGIN
    EXECUTE format('ALTER FUNCTION evenkeel_fence SET search_path = %I, pg_temp', current_schema());
END $$;

-- The next two functions keep their plans, which may date from when the tables were empty. Their settings make those
-- plans use the indexes all the same.

-- A whole commit in one round trip, so that a frozen client cannot sit on the head's lock.
CREATE OR REPLACE FUNCTION evenkeel_commit(
    ns bigint, client_format bigint, new_commit bigint, new_request bytea, new_fingerprint bigint,
    if_kinds text[], if_keys bytea[], if_revisions bigint[], if_ids bigint[],
    op_kinds text[], op_keys bytea[], op_values bytea[], inbox_ids bigint[],
    OUT outcome text, OUT a bigint, OUT b bigint, OUT c bigint
) LANGUAGE plpgsql
SET lock_timeout = '2s' SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    head record;
    new_revision bigint;
    holds boolean;
    k bytea;
    since bigint;
BEGIN
    new_request := int8send(ns) || new_request;
    -- With nothing to judge, one statement takes the lock and moves the head. If the same request is being applied just
    -- then, the unique index on requests fails this attempt, and the client sends it again.
    IF cardinality(if_kinds) + cardinality(inbox_ids) = 0 THEN
        UPDATE evenkeel_namespaces SET revision = revision + 1, commit_id = new_commit
        WHERE id = ns AND NOT EXISTS (SELECT FROM evenkeel_format WHERE format <> client_format)
            AND NOT EXISTS (SELECT FROM evenkeel_commits WHERE request = new_request)
        RETURNING revision INTO new_revision;
    END IF;

    IF new_revision IS NULL THEN
        -- Each later statement takes its snapshot after this lock, and so sees the commit before this one.
        SELECT name, floor INTO head FROM evenkeel_namespaces WHERE id = ns FOR NO KEY UPDATE;
        IF NOT FOUND THEN outcome := 'gone'; RETURN; END IF;
        SELECT max(format) INTO a FROM evenkeel_format;
        IF a <> client_format THEN outcome := 'format'; RETURN; END IF;

        SELECT 'replayed', revision, commit_id, fingerprint INTO outcome, a, b, c
        FROM evenkeel_commits WHERE request = new_request;
        IF FOUND THEN RETURN; END IF;

        FOR i IN 1 .. cardinality(if_kinds) LOOP
            k := if_keys[i];
            since := if_revisions[i];
            IF if_kinds[i] = 'member' THEN
                holds := evenkeel_hold(if_ids[i]);
            ELSIF if_kinds[i] = 'unchanged' THEN
                holds := since >= head.floor
                    AND EXISTS (SELECT FROM evenkeel_commits
                        WHERE namespace_id = ns AND revision = since AND commit_id = if_ids[i])
                    AND NOT EXISTS (SELECT FROM evenkeel_entries
                        WHERE namespace_id = ns AND revision > since AND revision > 0 AND substr(key, 1, length(k)) = k)
                    AND NOT EXISTS (SELECT FROM evenkeel_marks
                        WHERE namespace_id = ns AND revision > since AND (substr(key, 1, length(k)) = k
                            OR kind LIKE '%prefix' AND substr(k, 1, length(key)) = key));
            ELSE
                SELECT revision = since AND commit_id = if_ids[i] INTO holds
                FROM evenkeel_entries WHERE namespace_id = ns AND key = k;
                holds := CASE if_kinds[i] WHEN 'absent' THEN NOT FOUND WHEN 'present' THEN FOUND ELSE FOUND AND holds END;
            END IF;
            IF NOT holds THEN outcome := 'refused'; a := i - 1; RETURN; END IF;
        END LOOP;

        IF cardinality(inbox_ids) > 0 THEN
            DELETE FROM evenkeel_inbox WHERE namespace = head.name AND id = ANY (inbox_ids);
            IF NOT FOUND THEN outcome := 'taken'; RETURN; END IF;
        END IF;

        UPDATE evenkeel_namespaces SET revision = revision + 1, commit_id = new_commit WHERE id = ns
        RETURNING revision INTO new_revision;
    END IF;

    INSERT INTO evenkeel_commits VALUES (ns, new_revision, new_commit, new_fingerprint, clock_timestamp(), new_request)
    RETURNING 'applied', revision, commit_id INTO outcome, a, b;

    -- A lone put mostly replaces an entry, and an update does that for less than the upsert below.
    IF op_kinds = '{put}' THEN
        UPDATE evenkeel_entries SET revision = new_revision, commit_id = new_commit, value = op_values[1]
        WHERE namespace_id = ns AND key = op_keys[1];
        IF FOUND THEN RETURN; END IF;
    END IF;

    FOR i IN 1 .. cardinality(op_kinds) LOOP
        k := op_keys[i];
        IF op_kinds[i] = 'put' THEN
            INSERT INTO evenkeel_entries VALUES (ns, new_revision, new_commit, new_revision, new_commit, k, op_values[i])
            ON CONFLICT (namespace_id, key) DO UPDATE
            SET revision = excluded.revision, commit_id = excluded.commit_id, value = excluded.value;
            CONTINUE;
        ELSIF op_kinds[i] = 'delete' THEN
            DELETE FROM evenkeel_entries WHERE namespace_id = ns AND key = k;
        ELSIF op_kinds[i] = 'delete_prefix' THEN
            DELETE FROM evenkeel_entries WHERE namespace_id = ns AND key >= k AND key < k || decode('ff', 'hex');
        END IF;
        INSERT INTO evenkeel_marks VALUES (ns, new_revision, op_kinds[i], k)
        ON CONFLICT (key, kind, namespace_id) DO UPDATE SET revision = excluded.revision;
    END LOOP;
END $$;

-- A pull. The function is STABLE, so all its statements share the caller's snapshot. Rows, by tag:
--   state: format, whether this is a standby, highest inbox id, whether a member has expired
--   head: revision, commit, floor, report request     known: revision, commit
--   put: revision, commit, created revision, created commit; no value unless mirrored     any other: a tombstone's revision
CREATE OR REPLACE FUNCTION evenkeel_pull(ns bigint, since bigint, revisions bigint[], commit_ids bigint[], mirror bytea[])
RETURNS TABLE (tag text, k bytea, v bytea, a bigint, b bigint, c bigint, d bigint) LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    head evenkeel_namespaces;
    knows_since boolean := false;
BEGIN
    SELECT * INTO head FROM evenkeel_namespaces WHERE id = ns;
    SELECT 'state', (SELECT max(format) FROM evenkeel_format), pg_is_in_recovery()::int,
        (SELECT max(id) FROM evenkeel_inbox WHERE namespace = head.name),
        EXISTS (SELECT FROM evenkeel_members WHERE namespace_id = ns AND expires <= clock_timestamp())::int
    INTO tag, a, b, c, d;
    RETURN NEXT;
    IF head.id IS NULL THEN RETURN; END IF;
    tag := 'head'; a := head.revision; b := head.commit_id; c := head.floor; d := head.roll_call;
    RETURN NEXT;

    -- If there is a `since`, it is the first of these versions.
    FOR i IN 1 .. cardinality(revisions) LOOP
        tag := 'known'; a := revisions[i]; b := commit_ids[i];
        IF a <> head.revision OR b <> head.commit_id THEN
            PERFORM FROM evenkeel_commits WHERE namespace_id = ns AND revision = a AND commit_id = b;
            CONTINUE WHEN NOT FOUND;
        END IF;
        knows_since := knows_since OR i = 1;
        RETURN NEXT;
    END LOOP;

    IF knows_since AND since >= head.floor AND since < head.revision THEN
        RETURN QUERY
        SELECT kind COLLATE "default", key, NULL::bytea, revision, 0::bigint, 0::bigint, 0::bigint
        FROM evenkeel_marks WHERE namespace_id = ns AND revision > since
        UNION ALL
        SELECT 'put', key,
            CASE WHEN EXISTS (SELECT FROM unnest(mirror) p WHERE substr(key, 1, length(p)) = p) THEN value END,
            revision, commit_id, created_revision, created_commit_id
        FROM evenkeel_entries WHERE namespace_id = ns AND revision > since AND revision > 0;
    END IF;
END $$;

CREATE OR REPLACE FUNCTION evenkeel_prune(
    ns bigint, client_format bigint, older_than_ms bigint, resend_ms bigint, batch bigint,
    OUT stored_format bigint, OUT risen bigint, OUT marks bigint, OUT records bigint
) LANGUAGE plpgsql SET lock_timeout = '2s' AS $$
DECLARE
    old_floor bigint;
    new_floor bigint;
BEGIN
    SELECT floor INTO old_floor FROM evenkeel_namespaces WHERE id = ns FOR NO KEY UPDATE;
    SELECT max(format) INTO stored_format FROM evenkeel_format;
    IF stored_format <> client_format THEN RETURN; END IF;
    SELECT coalesce(max(revision), old_floor) INTO new_floor FROM evenkeel_commits
    WHERE namespace_id = ns AND revision > old_floor AND revision <= old_floor + batch
        AND at <= clock_timestamp() - older_than_ms * interval '1 millisecond';
    UPDATE evenkeel_namespaces SET floor = new_floor WHERE id = ns AND floor < new_floor;
    risen := new_floor - old_floor;

    DELETE FROM evenkeel_marks WHERE ctid = ANY (ARRAY (
        SELECT ctid FROM evenkeel_marks WHERE namespace_id = ns AND revision <= new_floor LIMIT batch));
    GET DIAGNOSTICS marks = ROW_COUNT;
    DELETE FROM evenkeel_commits
    WHERE at <= clock_timestamp() - resend_ms * interval '1 millisecond' AND ctid = ANY (ARRAY (
        SELECT ctid FROM evenkeel_commits WHERE namespace_id = ns AND revision < new_floor
        ORDER BY revision LIMIT batch));
    GET DIAGNOSTICS records = ROW_COUNT;
END $$;

-- A member whose fence is held stays, and the caller asks again. It does not hold up the others.
CREATE OR REPLACE FUNCTION evenkeel_remove(ids bigint[], sequences bigint[]) RETURNS void LANGUAGE plpgsql
SET lock_timeout = '2s' AS $$
BEGIN
    FOR i IN 1 .. cardinality(ids) LOOP
        PERFORM FROM evenkeel_fences WHERE id = ids[i] FOR UPDATE SKIP LOCKED;
        CONTINUE WHEN NOT FOUND;
        DELETE FROM evenkeel_members WHERE id = ids[i] AND sequence = sequences[i];
        CONTINUE WHEN NOT FOUND;
        DELETE FROM evenkeel_fences WHERE id = ids[i];
    END LOOP;
END $$;
