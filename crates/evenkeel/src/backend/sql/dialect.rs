//! What tracking asks of a SQL database.

use async_trait::async_trait;

use super::{Catalog, Markers, Rule, Table};
use crate::backend::InboxRow;
use crate::model::Result;

#[async_trait]
pub trait Dialect: Catalog {
    fn namespace_name(&self) -> &str;

    /// As [`Tracking::inbox`](crate::backend::Tracking::inbox).
    async fn inbox(&self, up_to: i64, limit: usize) -> Result<Vec<InboxRow>>;

    /// The table or view of this name.
    async fn describe(&self, name: &str) -> Result<Option<Table>>;

    /// A query for the name, the table and the code of each of Evenkeel's triggers, and how to read that code.
    fn trigger_sources(&self) -> &'static str;
    fn markers(&self) -> &'static Markers;

    /// Statements that put the rule in force, and are safe to repeat.
    fn create(&self, table: &Table, rule: &Rule) -> Vec<String>;

    /// Statements that remove these triggers and all that serves them, and are safe to repeat.
    fn remove(&self, table: &Table, triggers: &[&str]) -> Vec<String>;

    /// A warning beyond the table's own. Each is one line, and holds none of the user's text.
    fn warning(&self, _table: &Table, _rule: &Rule) -> Option<&'static str> {
        None
    }

    /// The statements as the database's own command-line client takes them.
    fn script(&self, statements: &[String]) -> String;

    /// Runs the statements so that a writer sees the effect of all or of none.
    async fn run(&self, statements: &[String]) -> Result<()>;
}
