//! A store that is not whole, and one that is not the only one.

use anyhow::Result;
use evenkeel::ErrorKind::{Incompatible, Unavailable};
use evenkeel::{Freshness, Node, Store};
use evenkeel_lab::database::Section;
use evenkeel_lab::{Database, Kind, on_stores};

use super::LEASE;
use crate::support::{converges, fails, fill, open, put, reports};

#[tokio::test]
async fn a_node_serves_no_part_of_a_restore_by_sections_and_ends_equal_to_the_store() -> Result<()> {
    let (database, store) = open(Kind::Postgres).await?;
    fill(&store, "k/", 100).await?;
    let backup = database.backup().await?;
    let node = Node::builder(store.clone()).lease(LEASE).start().await?;
    node.commit(put("discarded", "")).await?;

    database.sql().await?.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public").await?;
    database.restore_section(&backup, Section::PreData).await?;
    for url in [database.url(), database.url() + "?options=-csearch_path%3Dpublic"] {
        fails(Store::open(&url).await, Unavailable, "not whole");
    }
    // Parallel jobs end in any order, and the largest table usually ends last.
    for table in ["format", "namespaces", "commits", "marks"] {
        assert!(Store::open(&database.url()).await.is_err() || table != "namespaces", "a namespace was made");
        database.restore_section(&backup, Section::Data(&format!("evenkeel_{table}"))).await?;
    }
    fails(node.read(Freshness::Latest).await, Unavailable, "not whole");
    assert_eq!(node.read(Freshness::Any).await?.list("k/").count(), 100);
    database.restore_section(&backup, Section::Data("evenkeel_entries")).await?;
    database.restore_section(&backup, Section::PostData).await?;
    converges(&node, &store).await?;
    assert_eq!(node.snapshot()?.list("").count(), 100);
    Ok(())
}

on_stores! { sql:
    async fn a_table_that_a_dump_has_only_begun_to_fill_is_not_read(kind: Kind) -> Result<()> {
        let (database, store) = open(kind).await?;
        fill(&store, "k/", 10).await?;
        let node = Node::builder(store.clone()).lease(LEASE).start().await?;
        let mut sql = database.sql().await?;
        for table in ["evenkeel_entries", "evenkeel_marks", "evenkeel_commits"] {
            sql.execute(&format!("CREATE TABLE dump AS SELECT * FROM {table}; DELETE FROM {table}")).await?;
            reports(&node, Unavailable, "not whole").await?;
            fails(Node::builder(store.clone()).start().await, Unavailable, "not whole");
            fails(store.list("", None, 10).await, Unavailable, "not whole");
            if table != "evenkeel_commits" {
                fails(store.init().await, Incompatible, "not whole");
            }
            sql.execute(&format!("INSERT INTO {table} SELECT * FROM dump; DROP TABLE dump")).await?;
            assert_eq!(node.read(Freshness::Latest).await?.list("").count(), 10);
        }
        Ok(())
    }
}

#[tokio::test]
async fn a_search_path_that_the_url_did_not_ask_for_makes_no_second_store() -> Result<()> {
    let (database, _store) = open(Kind::Postgres).await?;
    let mut sql = database.sql().await?;
    sql.execute("CREATE SCHEMA tenant; ALTER ROLE CURRENT_USER SET search_path = tenant").await?;
    let error = fails(Store::open(&database.url()).await, Incompatible, "schema \"public\"");
    assert!(error.to_string().contains("search_path is \"tenant\""), "{error}");
    assert_eq!(sql.number("SELECT count(*) FROM pg_tables WHERE schemaname = 'tenant'").await?, 0);

    let own_schema = Store::open(&format!("{}?options=-csearch_path%3Dtenant", database.url())).await?;
    own_schema.commit(put("k", "v")).await?;
    assert_eq!(sql.number("SELECT count(*) FROM tenant.evenkeel_entries WHERE key = 'k'").await?, 1);
    Ok(())
}

#[tokio::test]
async fn a_path_that_another_client_left_on_a_poolers_connection_makes_no_second_store() -> Result<()> {
    let (database, _store) = open(Kind::Postgres).await?;
    let pooler = database.pgbouncer().await?;
    let url = pooler.url();
    evenkeel_lab::Sql::connect(&url).await?.execute("CREATE SCHEMA tenant; SET search_path = tenant").await?;
    fails(Store::open(&url).await, Incompatible, "search_path is \"tenant\"");
    Ok(())
}

#[tokio::test]
async fn members_are_not_read_from_a_primary_that_has_been_demoted() -> Result<()> {
    let database = Database::private(Kind::Mysql).await?;
    let store = Store::open(&database.url()).await?;
    assert_eq!(store.evict("nobody").await?, 0);
    database.admin().await?.execute("SET GLOBAL read_only = ON").await?;
    fails(store.evict("nobody").await, Unavailable, "replica");
    Ok(())
}
