-- Servers may start together, and IF NOT EXISTS alone does not survive that.
SELECT pg_advisory_xact_lock(0, 0);
CREATE TABLE IF NOT EXISTS people (id bigint PRIMARY KEY, city text NOT NULL);
CREATE TABLE IF NOT EXISTS people_by_city (city text, id bigint UNIQUE, PRIMARY KEY (city, id));
CREATE TABLE IF NOT EXISTS index_queue (
    place bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    bucket int NOT NULL,
    id bigint NOT NULL
);
