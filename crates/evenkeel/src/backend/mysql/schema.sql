-- Evenkeel's tables and procedures for MySQL and MariaDB, format 1. All text is binary, so that it compares as bytes.
-- DDL is not transactional here: every statement can be repeated, and the format's row comes last.
SET SESSION sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', autocommit = 1;

CREATE TABLE IF NOT EXISTS evenkeel_format (format BIGINT PRIMARY KEY) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS evenkeel_namespaces (
    id BIGINT PRIMARY KEY,
    name VARBINARY(48) NOT NULL UNIQUE,
    revision BIGINT NOT NULL DEFAULT 0,
    commit_id BIGINT NOT NULL,
    floor BIGINT NOT NULL DEFAULT 0,
    roll_call BIGINT NOT NULL DEFAULT 0
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS evenkeel_entries (
    namespace_id BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    commit_id BIGINT NOT NULL,
    created_revision BIGINT NOT NULL,
    created_commit_id BIGINT NOT NULL,
    `key` VARBINARY(1024) NOT NULL,
    value MEDIUMBLOB NOT NULL,
    PRIMARY KEY (namespace_id, `key`),
    KEY by_revision (namespace_id, revision)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS evenkeel_marks (
    namespace_id BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    kind VARBINARY(16) NOT NULL,
    `key` VARBINARY(1024) NOT NULL,
    PRIMARY KEY (`key`, kind, namespace_id),
    KEY by_revision (namespace_id, revision)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS evenkeel_commits (
    namespace_id BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    commit_id BIGINT NOT NULL,
    fingerprint BIGINT NOT NULL,
    at DATETIME(6) NOT NULL,
    -- The namespace's id and then the request's. As one column, only its own index can be chosen to find it.
    request VARBINARY(24) NOT NULL UNIQUE,
    PRIMARY KEY (namespace_id, revision)
) ENGINE = InnoDB;

CREATE TABLE IF NOT EXISTS evenkeel_inbox (
    id BIGINT AUTO_INCREMENT PRIMARY KEY,
    namespace VARBINARY(255) NOT NULL DEFAULT 'default',
    touched LONGBLOB,
    is_prefix BOOLEAN DEFAULT FALSE,
    KEY by_namespace (namespace, id)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS evenkeel_members (
    id BIGINT PRIMARY KEY,
    namespace_id BIGINT NOT NULL,
    sequence BIGINT NOT NULL,
    expires DATETIME(6) NOT NULL,
    is_evicted BOOLEAN NOT NULL DEFAULT FALSE,
    report MEDIUMBLOB NOT NULL
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- Apart from the member, so that a fence does not block renewals.
CREATE TABLE IF NOT EXISTS evenkeel_fences (id BIGINT PRIMARY KEY) ENGINE = InnoDB;

DELIMITER //

-- The fence, for users' own transactions. It runs with its definer's rights, so that they need no grant on our tables.
CREATE PROCEDURE IF NOT EXISTS evenkeel_fence(token BIGINT) SQL SECURITY DEFINER
BEGIN
    DECLARE holds BIGINT;
    -- Locking a row that is gone would lock the gap where it was, and keep new members out.
    SELECT COUNT(*) INTO holds FROM evenkeel_members WHERE id = token;
    IF holds THEN
        SELECT COUNT(*) INTO holds FROM evenkeel_fences WHERE id = token LOCK IN SHARE MODE;
    END IF;
    IF holds THEN
        SELECT COUNT(*) INTO holds FROM evenkeel_members WHERE id = token AND expires > UTC_TIMESTAMP(6);
    END IF;
    IF NOT holds THEN
        SIGNAL SQLSTATE 'EK001'
        SET MESSAGE_TEXT = 'evenkeel: the fence refused this write, because its pin or claim has been lost';
    END IF;
END //

-- A commit is one query of many statements. Only an error makes the server skip the rest of them.
CREATE PROCEDURE IF NOT EXISTS evenkeel_proceed(may BOOLEAN) SQL SECURITY INVOKER
BEGIN
    IF may IS NOT TRUE THEN
        ROLLBACK;
        SET SESSION wait_timeout = DEFAULT, net_write_timeout = DEFAULT;
        SIGNAL SQLSTATE 'EK002' SET MESSAGE_TEXT = 'evenkeel: the commit has nothing to write';
    END IF;
END //

-- A member whose fence is held stays, and the caller asks again. It does not hold up the others.
CREATE PROCEDURE IF NOT EXISTS evenkeel_remove(member_id BIGINT, last_sequence BIGINT) SQL SECURITY INVOKER
BEGIN
    DECLARE is_free BIGINT;
    SELECT COUNT(*) INTO is_free FROM evenkeel_fences WHERE id = member_id FOR UPDATE SKIP LOCKED;
    IF is_free THEN
        DELETE FROM evenkeel_members WHERE id = member_id AND sequence = last_sequence;
        IF ROW_COUNT() > 0 THEN
            DELETE FROM evenkeel_fences WHERE id = member_id;
        END IF;
    END IF;
END //

DELIMITER ;

INSERT IGNORE INTO evenkeel_format VALUES (1);
