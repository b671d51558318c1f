-- A commit, with its rows of the history. It keeps the entries in these ranges, unless they are past either limit.
CREATE OR REPLACE FUNCTION evenkeel_commit_recorded(
    ns bigint, client_format bigint, new_commit bigint, new_request bytea, new_fingerprint bigint,
    if_kinds text[], if_keys bytea[], if_revisions bigint[], if_ids bigint[],
    op_kinds text[], op_keys bytea[], op_values bytea[], inbox_ids bigint[],
    header bytea, starts bytea[], ends bytea[], most_values bigint, most_bytes bigint,
    OUT outcome text, OUT a bigint, OUT b bigint, OUT c bigint
) LANGUAGE plpgsql
SET lock_timeout = '2s' SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    journal bigint := ns # (1::bigint << 62);
    entry record;
    result record;
    kept bytea[] := '{}';
    revisions bigint[] := '{}';
    commit_ids bigint[] := '{}';
    bytes bigint := 0;
    down text;
BEGIN
    -- The usual commit is a lone put with nothing to judge. It locks the head by moving it, and reads the old value as it
    -- writes the new.
    IF op_kinds = '{put}' AND cardinality(if_kinds) + cardinality(inbox_ids) = 0 THEN
        UPDATE evenkeel_namespaces SET revision = revision + 1, commit_id = new_commit
        WHERE id = ns AND NOT EXISTS (SELECT FROM evenkeel_format WHERE format <> client_format)
            AND NOT EXISTS (SELECT FROM evenkeel_commits WHERE request = int8send(ns) || new_request)
        RETURNING 'applied', revision, commit_id INTO outcome, a, b;
    END IF;

    IF outcome = 'applied' THEN
        INSERT INTO evenkeel_commits VALUES (ns, a, b, new_fingerprint, clock_timestamp(), int8send(ns) || new_request);
        UPDATE evenkeel_entries present SET revision = a, commit_id = b, value = op_values[1] FROM evenkeel_entries past
        WHERE present.namespace_id = ns AND present.key = op_keys[1] AND past.namespace_id = ns AND past.key = op_keys[1]
        RETURNING past.key || decode('00', 'hex') || past.value AS joined, past.revision, past.commit_id INTO entry;
        IF NOT FOUND THEN
            INSERT INTO evenkeel_entries VALUES (ns, a, b, a, b, op_keys[1], op_values[1]);
        ELSIF most_bytes >= 0 THEN
            kept := ARRAY[entry.joined]; revisions := ARRAY[entry.revision]; commit_ids := ARRAY[entry.commit_id];
            bytes := length(entry.joined);
        END IF;
    ELSE
        IF cardinality(starts) > 0 THEN
            PERFORM FROM evenkeel_namespaces WHERE id = ns FOR NO KEY UPDATE;
        END IF;
        <<gather>>
        FOR i IN 1 .. cardinality(starts) LOOP
            FOR entry IN SELECT key || decode('00', 'hex') || value AS joined, revision, commit_id FROM evenkeel_entries
                WHERE namespace_id = ns AND key >= starts[i] AND key < ends[i] ORDER BY key
            LOOP
                bytes := bytes + length(entry.joined);
                IF bytes > most_bytes OR cardinality(kept) = most_values THEN
                    most_bytes := -1; kept := '{}';
                    EXIT gather;
                END IF;
                kept := array_append(kept, entry.joined);
                revisions := array_append(revisions, entry.revision);
                commit_ids := array_append(commit_ids, entry.commit_id);
            END LOOP;
        END LOOP;

        result := evenkeel_commit(ns, client_format, new_commit, new_request, new_fingerprint,
            if_kinds, if_keys, if_revisions, if_ids, op_kinds, op_keys, op_values, inbox_ids);
        outcome := result.outcome; a := result.a; b := result.b; c := result.c;
        IF outcome <> 'applied' THEN RETURN; END IF;
    END IF;

    -- The first row is the commit's own. A restore of some tables and not others can leave rows in the way.
    down := lpad(to_hex(9223372036854775807 - a), 16, '0');
    INSERT INTO evenkeel_entries
    SELECT journal, 0, new_commit, (extract(epoch FROM clock_timestamp()) * 1000)::bigint,
        CASE WHEN most_bytes < 0 THEN -1 ELSE bytes << 16 | cardinality(kept) END, decode('c' || down, 'escape'), header
    UNION ALL
    SELECT journal, 0, commit_ids[n], revisions[n], 0, decode('v' || down || lpad(to_hex(n - 1), 4, '0'), 'escape'), kept[n]
    FROM generate_series(1, cardinality(kept)) n
    ON CONFLICT (namespace_id, key) DO UPDATE SET commit_id = excluded.commit_id, value = excluded.value,
        created_revision = excluded.created_revision, created_commit_id = excluded.created_commit_id;
END $$;
