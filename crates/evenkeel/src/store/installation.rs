//! What is done to a store as a whole, with no namespace open.

use super::StoreBuilder;
use crate::backend;
use crate::model::{Error, ErrorKind, Result, check_namespace, quoted};

impl StoreBuilder {
    /// The names of the store's namespaces, in order. It creates nothing.
    pub async fn namespaces(&self) -> Result<Vec<String>> {
        let mut names = backend::installation(&self.url)?.namespaces().await.map_err(Error::harmless)?;
        names.sort();
        Ok(names)
    }

    /// Removes this namespace for good, with its entries, its history and its triggers. Returns whether it was there.
    ///
    /// It fails as [`Conflict`](ErrorKind::Conflict) while the namespace has a live member, unless it is forced.
    pub async fn drop_namespace(&self, is_forced: bool) -> Result<bool> {
        check_namespace(&self.namespace)?;
        if !self.namespaces().await?.contains(&self.namespace) {
            return Ok(false);
        }
        if !is_forced {
            self.check_unused(&self.namespace).await?;
        }
        backend::installation(&self.url)?.remove_namespace(&self.namespace).await.map(|()| true)
    }

    /// Removes all of Evenkeel from the store for good: every namespace, the triggers on your tables, and then its own tables
    /// and routines. If it is cut short, call it again.
    ///
    /// It fails as [`Conflict`](ErrorKind::Conflict) while any namespace has a live member, unless it is forced.
    pub async fn uninstall(&self, is_forced: bool) -> Result<()> {
        for namespace in self.namespaces().await?.iter().filter(|_| !is_forced) {
            self.check_unused(namespace).await?;
        }
        backend::installation(&self.url)?.remove_all().await
    }

    async fn check_unused(&self, namespace: &str) -> Result<()> {
        let roster = async {
            match super::Store::builder(&self.url).namespace(namespace).open_existing().await? {
                Some(store) => store.roster().await,
                None => Ok(Vec::new()),
            }
        };
        let roster = roster.await.map_err(|error| {
            let message =
                format!("nothing was removed, since the members of {namespace} are unknown: {error}; or force it");
            Error::new(error.kind(), message)
        })?;
        let Some((_, report)) = roster.iter().find(|(row, _)| row.remaining.is_some()) else { return Ok(()) };
        let message = format!(
            "{} is still a member of the namespace {namespace}, and nothing was removed; stop every server, or force it",
            quoted(&report.name)
        );
        Err(Error::new(ErrorKind::Conflict, message))
    }
}
