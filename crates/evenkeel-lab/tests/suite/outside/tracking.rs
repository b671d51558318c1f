//! What `track` and `untrack` do on every SQL store.

use anyhow::Result;
use evenkeel::ErrorKind::Invalid;
use evenkeel::{RowEvent, Store, Tracking};
use evenkeel_lab::database::PASSWORD;
use evenkeel_lab::{Kind, Sql, on_stores};
use futures_util::future::try_join_all;

use super::{Listener, NOTHING, Scene};
use crate::support::{fails, open};

on_stores! { sql:
    async fn a_write_touches_the_old_key_and_the_new(kind: Kind) -> Result<()> {
        let mut scene = Scene::new(kind).await?;
        scene.track("t", "t/{a}/{{{id}}}").await?;
        assert_eq!(scene.run("INSERT INTO t VALUES (1, 'x', ''), (2, '', '')").await?, ["t//{2}", "t/x/{1}"]);
        assert_eq!(scene.run("UPDATE t SET b = 'other' WHERE id = 1").await?, ["t/x/{1}"]);
        assert_eq!(scene.run("UPDATE t SET a = 'X' WHERE id = 1").await?, ["t/X/{1}", "t/x/{1}"]);
        assert_eq!(scene.run("BEGIN; DELETE FROM t; ROLLBACK").await?, NOTHING);
        assert_eq!(scene.run("DELETE FROM t").await?, ["t//{2}", "t/X/{1}"]);
        Ok(())
    }

    async fn a_null_widens_to_the_prefix_before_it(kind: Kind) -> Result<()> {
        let mut scene = Scene::new(kind).await?;
        scene.track("t", "t/{a}/{b}/end").await?;
        assert_eq!(scene.run("INSERT INTO t VALUES (1, NULL, 'y')").await?, ["t/*"]);
        assert_eq!(scene.run("INSERT INTO t VALUES (2, 'x', NULL)").await?, ["t/x/*"]);
        assert_eq!(scene.run("UPDATE t SET a = 'z' WHERE id = 1").await?, ["t/*", "t/z/y/end"]);
        Ok(())
    }

    async fn tracking_again_adds_only_what_is_new(kind: Kind) -> Result<()> {
        let mut scene = Scene::new(kind).await?;
        let under_a = Tracking::new("t", "a/{a}/")?.prefix();
        let on_delete = under_a.clone().on([RowEvent::Delete]);
        try_join_all((0..3).map(|_| scene.store.track(&on_delete))).await?;
        scene.track("t", "t/{id}").await?;
        scene.track("t", "t/{id}").await?;
        scene.sql.execute("BEGIN; INSERT INTO t VALUES (1, 'x', '')").await?;
        assert_eq!(scene.sql.number("SELECT count(*) FROM evenkeel_inbox").await?, 1);
        // It takes no lock, so the open transaction is not in its way.
        scene.track("t", "t/{id}").await?;
        assert_eq!(scene.run("COMMIT").await?, ["t/1"]);
        assert_eq!(scene.run("DELETE FROM t").await?, ["a/x/*", "t/1"]);
        scene.track_with(&under_a).await?;
        assert_eq!(scene.run("INSERT INTO t VALUES (2, 'y', '')").await?, ["a/y/*", "t/2"]);
        Ok(())
    }

    async fn each_namespace_tracks_and_untracks_for_itself(kind: Kind) -> Result<()> {
        let mut scene = Scene::new(kind).await?;
        let other = Store::builder(&scene.database.url()).namespace("n".repeat(48)).open().await?;
        let mut listener = Listener::new(&other).await?;
        other.track(&Tracking::new("t", "t/{id}")?).await?;
        scene.track("t", "t/{id}").await?;
        scene.track("t", "a/{a}").await?;
        assert_eq!(listener.news().await?, ["t/*"]);
        assert_eq!(scene.run("INSERT INTO t VALUES (1, 'x', '')").await?, ["a/x", "t/1"]);
        assert!(scene.store.untrack_sql("t").await?.contains("DROP TRIGGER"));
        assert!(scene.store.untrack("t").await?);
        assert!(!scene.store.untrack("t").await?);
        assert_eq!(scene.run("INSERT INTO t VALUES (2, 'y', '')").await?, NOTHING);
        assert_eq!(listener.news().await?, ["t/1", "t/2"]);
        Ok(())
    }

    async fn the_printed_script_changes_nothing_until_it_is_run(kind: Kind) -> Result<()> {
        let mut scene = Scene::new(kind).await?;
        // Delimiters are the business of MySQL's command-line client.
        let plain = |script: String| script.replace("DELIMITER //", "").replace("DELIMITER ;", "").replace(" //\n", ";");
        let script = plain(scene.store.track_sql(&Tracking::new("t", "t/{id}")?).await?);
        assert_eq!(scene.run("INSERT INTO t (id) VALUES (1)").await?, NOTHING);
        scene.sql.execute(&script).await?;
        scene.sql.execute(&script).await?;
        assert!(matches!(&scene.store.tracked().await?[..], [tracked] if tracked.fault.is_none()));
        assert_eq!(scene.listener.news().await?, ["t/*"]);
        let script = plain(scene.store.untrack_sql("t").await?);
        assert_eq!(scene.run("INSERT INTO t (id) VALUES (2)").await?, ["t/2"]);
        scene.run(&script).await?;
        assert_eq!(scene.run("DELETE FROM t").await?, NOTHING);
        Ok(())
    }

    async fn a_new_table_under_a_renamed_tables_name_gets_triggers_of_its_own(kind: Kind) -> Result<()> {
        let mut scene = Scene::new(kind).await?;
        scene.track("t", "t/{id}").await?;
        scene.run("ALTER TABLE t RENAME TO earlier; CREATE TABLE t (id INT)").await?;
        scene.track("t", "t/{id}").await?;
        assert!(scene.store.untrack("earlier").await?);
        assert_eq!(scene.run("INSERT INTO earlier (id) VALUES (1); INSERT INTO t VALUES (2)").await?, ["t/2"]);
        Ok(())
    }

    async fn bad_input_is_named_and_changes_nothing(kind: Kind) -> Result<()> {
        let mut scene = Scene::new(kind).await?;
        scene.run("CREATE VIEW v AS SELECT id FROM t").await?;
        for (table, template, words) in [
            ("missing", "{id}", "no table \"missing\""),
            ("t; DROP TABLE t", "{id}", "no table"),
            ("v", "{id}", "no table"),
            ("t", "{id}/{nope}", "no column \"nope\"; use one of \"id\", \"a\", \"b\""),
            ("evenkeel_inbox", "{id}", "Evenkeel's own"),
        ] {
            fails(scene.store.track(&Tracking::new(table, template)?).await, Invalid, words);
            fails(scene.store.track_sql(&Tracking::new(table, template)?).await, Invalid, words);
        }
        for (template, words) in
            [("{id", "not closed"), ("id}", "closes nothing"), ("{}", "no column"), ("", "empty"), ("a\n", "control")]
        {
            fails(Tracking::new("t", template), Invalid, words);
        }
        fails(scene.store.track(&Tracking::new("t", "{id}")?.on([])).await, Invalid, "no event");
        fails(scene.store.untrack("missing").await, Invalid, "no table");
        assert_eq!(scene.run("INSERT INTO t (id) VALUES (1)").await?, NOTHING);
        Ok(())
    }

    async fn names_and_templates_stay_text(kind: Kind) -> Result<()> {
        let mut scene = Scene::new(kind).await?;
        let quote = if kind == Kind::Mysql { "`" } else { "\"" };
        let quoted = |name: &str| format!("{quote}{}{quote}", name.replace(quote, &quote.repeat(2)));
        let (table, column) = (format!("{:x<58}", "Té.\"`'; --\\ $body$"), "c\"`'; ? $body$ \\");
        scene.run(&format!("CREATE TABLE {} ({} INT)", quoted(&table), quoted(column))).await?;
        let text = "'); --\\' $body$ %s ? é/";
        scene.track(&table, &format!("{text}{{{column}}}{text}")).await?;
        assert_eq!(scene.run(&format!("INSERT INTO {} VALUES (7)", quoted(&table))).await?, [format!("{text}7{text}")]);
        assert!(scene.store.untrack(&table).await?);
        Ok(())
    }

    async fn no_value_makes_the_write_fail(kind: Kind) -> Result<()> {
        let mut scene = Scene::new(kind).await?;
        let longest = format!("v/{}*", "é".repeat(511));
        let cases = match kind {
            Kind::Sqlite => vec![
                ("TEXT", "replace(hex(zeroblob(1000000)), '0', 'é')", &*longest),
                ("TEXT", "'a' || char(0) || 'b'", "v/a*"),
                ("TEXT COLLATE NOCASE", "'a' || char(10)", "v/a*"),
                ("BLOB", "x'61ff62'", "v/a*"),
                ("BLOB", "x''", "v//ü"),
                ("REAL", "1.5", "v/1.5/ü"),
            ],
            Kind::Postgres => vec![
                ("text", "repeat('é', 2000000)", &*longest),
                ("text COLLATE \"POSIX\"", "'a' || chr(10)", "v/a*"),
                ("bytea", "'\\x00ff'", "v/\\x00ff/ü"),
                ("json", "'{\"a\": 1}'", "v/{\"a\": 1}/ü"),
                ("point", "'(1,2)'", "v/(1,2)/ü"),
                ("int[]", "'{1,NULL}'", "v/{1,NULL}/ü"),
                ("boolean", "true", "v/t/ü"),
                ("timestamptz", "'2020-01-02 03:00+01'", "v/2020-01-02 02:00:00+00/ü"),
            ],
            _ => vec![
                ("LONGTEXT", "REPEAT('é', 2000000)", &*longest),
                ("TEXT CHARSET latin1", "'é'", "v/é/ü"),
                ("TEXT CHARSET utf16", "'a\\0b'", "v/a*"),
                ("LONGBLOB", "x'61ff62'", "v/a*"),
                ("BIT(8)", "255", "v/*"),
                ("POINT", "POINT(1.1, 2)", "v/*"),
                ("ENUM('on', 'off')", "'off'", "v/off/ü"),
                ("DECIMAL(4, 2)", "1.5", "v/1.50/ü"),
                ("TIMESTAMP NULL", "'2020-01-02 03:00:00'", "v/2020-01-02 02:00:00/ü"),
            ],
        };
        let (settings, other) = match kind {
            Kind::Sqlite => ("SELECT 1", "TEXT COLLATE RTRIM"),
            Kind::Postgres => ("SET TimeZone = 'Asia/Tokyo'; SET DateStyle = 'German'", "text COLLATE \"C\""),
            _ => ("SET time_zone = '+01:00'", "TEXT COLLATE utf8mb4_bin"),
        };
        scene.run(settings).await?;
        for (n, (data_type, value, touched)) in cases.into_iter().enumerate() {
            scene.run(&format!("CREATE TABLE v{n} (a {data_type}, b {other}, c INT)")).await?;
            scene.track(&format!("v{n}"), "v/{a}/{b}").await?;
            let insert = format!("INSERT INTO v{n} VALUES ({value}, 'ü', 0)");
            for write in [insert, format!("UPDATE v{n} SET c = 1"), format!("DELETE FROM v{n}")] {
                assert_eq!(scene.run(&write).await?, [touched], "{data_type}: {write}");
            }
        }
        Ok(())
    }

    async fn the_last_inserted_id_is_still_the_writers_own(kind: Kind) -> Result<()> {
        let mut scene = Scene::new(kind).await?;
        let (id, last) = match kind {
            Kind::Sqlite => ("INTEGER", "last_insert_rowid()"),
            Kind::Postgres => ("serial", "lastval()"),
            _ => ("INT AUTO_INCREMENT", "LAST_INSERT_ID()"),
        };
        scene.run(&format!("CREATE TABLE numbered (id {id} PRIMARY KEY, n INT)")).await?;
        scene.track("numbered", "n/{n}").await?;
        scene.track("numbered", "id/{id}").await?;
        for n in 1..=3 {
            let touched = scene.run(&format!("INSERT INTO numbered (n) VALUES ({n})")).await?;
            assert_eq!(touched, [format!("id/{n}"), format!("n/{n}")]);
            scene.run("UPDATE numbered SET n = n + 10").await?;
            assert_eq!(scene.sql.number(&format!("SELECT {last}")).await?, n);
        }
        Ok(())
    }
}

on_stores! { [postgres, mysql]:
    async fn a_writer_needs_no_right_on_the_inbox(kind: Kind) -> Result<()> {
        let mut scene = Scene::new(kind).await?;
        scene.track("t", "t/{id}").await?;
        let (name, mut admin) = (scene.database.name(), scene.database.admin().await?);
        let grant = match kind {
            Kind::Postgres => format!("CREATE ROLE w{name} LOGIN PASSWORD '{PASSWORD}'; GRANT INSERT ON t TO w{name}"),
            _ => format!("CREATE USER w{name} IDENTIFIED BY '{PASSWORD}'; GRANT INSERT ON {name}.t TO w{name}"),
        };
        admin.execute(&grant).await?;
        let mut writer = Sql::connect(&scene.database.url_as(&format!("w{name}"), PASSWORD)).await?;
        assert!(writer.execute(&scene.store.touch_sql("k")?).await.is_err());
        writer.execute("INSERT INTO t (id) VALUES (1)").await?;
        assert_eq!(scene.listener.news().await?, ["t/1"]);
        Ok(())
    }

    async fn a_column_that_is_gone_widens_the_touch_and_fails_no_write(kind: Kind) -> Result<()> {
        let mut scene = Scene::new(kind).await?;
        scene.track("t", "t/{a}").await?;
        assert_eq!(scene.run("ALTER TABLE t DROP COLUMN a; INSERT INTO t (id) VALUES (1)").await?, ["t/*"]);
        Ok(())
    }
}

on_stores! { [memory, etcd, zookeeper, pd]:
    async fn a_store_with_no_sql_says_so(kind: Kind) -> Result<()> {
        let (_database, store) = open(kind).await?;
        fails(store.track(&Tracking::new("t", "t/{id}")?).await, Invalid, "has no SQL");
        fails(store.untrack("t").await, Invalid, "has no SQL");
        fails(store.touch_sql("k"), Invalid, "has no SQL");
        Ok(())
    }
}
