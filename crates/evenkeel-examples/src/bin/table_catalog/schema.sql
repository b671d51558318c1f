-- Servers that start together take turns.
SELECT pg_advisory_xact_lock(hashtext('table_catalog'));

-- A dropped row stays, with `deleted_at` set. `UNIQUE` passes over NULL, so its name is free to use again.
CREATE TABLE IF NOT EXISTS catalogs (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL,
    comment text NOT NULL DEFAULT '',
    deleted_at timestamptz,
    live_name text GENERATED ALWAYS AS (CASE WHEN deleted_at IS NULL THEN name END) STORED,
    UNIQUE (live_name)
);

CREATE TABLE IF NOT EXISTS schemas (
    LIKE catalogs INCLUDING DEFAULTS INCLUDING GENERATED INCLUDING IDENTITY,
    catalog_id bigint NOT NULL REFERENCES catalogs,
    PRIMARY KEY (id),
    UNIQUE (catalog_id, live_name)
);

CREATE TABLE IF NOT EXISTS tables (
    LIKE catalogs INCLUDING DEFAULTS INCLUDING GENERATED INCLUDING IDENTITY,
    schema_id bigint NOT NULL REFERENCES schemas,
    PRIMARY KEY (id),
    UNIQUE (schema_id, live_name)
);

CREATE TABLE IF NOT EXISTS indexes (
    LIKE catalogs INCLUDING DEFAULTS INCLUDING GENERATED INCLUDING IDENTITY,
    table_id bigint NOT NULL REFERENCES tables,
    PRIMARY KEY (id),
    UNIQUE (table_id, live_name)
);

CREATE TABLE IF NOT EXISTS policies (
    name text PRIMARY KEY,
    enabled boolean NOT NULL DEFAULT false
);
