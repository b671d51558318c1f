//! The checks at opening, and creating what is missing.

use crate::backend::Namespace;
use crate::backend::faults::{busy, check_format, namespace_gone};
use crate::model::{Id, Result};

/// One connection, before it is known to lead to a store. Servers that start together take turns at creating, and all
/// but the first find the work done.
pub(in crate::backend) trait Catalog {
    /// `None` if Evenkeel's tables are missing.
    async fn format(&self) -> Result<Option<i64>>;
    async fn create_tables(&self) -> Result<()>;
    /// `None` if a rival is creating it just now.
    async fn find_or_create(&self, namespace: &Namespace) -> Result<Option<Id>>;
}

/// Returns the namespace's id. It runs no DDL if the tables exist, and leaves a newer format untouched.
pub(in crate::backend) async fn set_up(catalog: &impl Catalog, namespace: &Namespace) -> Result<Id> {
    let mut format = catalog.format().await?;
    if format.is_none() {
        catalog.create_tables().await?;
        format = catalog.format().await?;
    }
    check_format(format.ok_or_else(namespace_gone)?)?;
    let id = catalog.find_or_create(namespace).await?;
    id.ok_or_else(|| busy("another process is creating the namespace; try again"))
}
