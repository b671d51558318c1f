use std::time::Duration;

use super::Store;
use crate::backend::{self, Namespace};
use crate::model::{Detail, Result, check_namespace};
use crate::runtime::{Backoff, Env};

/// How long opening waits for rivals that are setting up the same database.
const RIVAL_WAIT: Duration = Duration::from_secs(10);

/// Chooses what [`Store::builder`] opens.
#[derive(derive_more::Debug)]
#[must_use]
pub struct StoreBuilder {
    /// It may hold a password.
    #[debug(skip)]
    pub(super) url: String,
    pub(super) namespace: String,
    keeps_history: bool,
}

impl Store {
    /// Like [`open`](Self::open), with a choice of namespace.
    pub fn builder(url: &str) -> StoreBuilder {
        StoreBuilder { url: url.to_owned(), namespace: "default".to_owned(), keeps_history: true }
    }
}

impl StoreBuilder {
    /// The namespace: one ordered history. Its name is 1 to 48 of `a-z`, `0-9`, `_` and `-`.
    pub fn namespace(mut self, name: impl Into<String>) -> Self {
        self.namespace = name.into();
        self
    }

    /// Whether this handle's commits are put on [record](Store::log), as they are by default. The rest are gaps there.
    pub fn history(mut self, is_on: bool) -> Self {
        self.keeps_history = is_on;
        self
    }

    /// Connects, and creates the tables and the namespace if they are missing. It runs no DDL otherwise.
    pub async fn open(self) -> Result<Store> {
        self.connect(true).await
    }

    /// Connects, and creates nothing. It gives `None` if the namespace is not there.
    pub async fn open_existing(self) -> Result<Option<Store>> {
        match self.connect(false).await {
            Err(error) if *error.detail() == Detail::Gone => Ok(None),
            opened => opened.map(Some),
        }
    }

    async fn connect(self, may_create: bool) -> Result<Store> {
        check_namespace(&self.namespace)?;
        let env = Env::new(None);
        let namespace =
            Namespace { name: self.namespace, new_id: env.new_id(), first_commit: env.new_id(), may_create };
        let give_up = env.now() + RIVAL_WAIT;
        let mut backoff = Backoff::new(Duration::from_millis(10), Duration::from_millis(200));
        loop {
            match backend::open(&self.url, &namespace, &env).await {
                Ok(backend) => {
                    let author = self.keeps_history.then(|| user_and_host().into());
                    return Ok(Store::new(backend, env, backend::split(&self.url)?.0, &namespace.name, author));
                }
                Err(error) if *error.detail() == Detail::Busy && env.now() < give_up => {
                    env.back_off(&mut backoff).await;
                }
                Err(error) => return Err(error.harmless()),
            }
        }
    }

    /// The SQL that creates whichever of Evenkeel's tables and functions are missing, raises the format's level, and
    /// grants their use to the URL's user.
    ///
    /// It is for whoever owns DDL in the database, and needs no connection.
    pub fn schema_sql(&self) -> Result<String> {
        backend::schema_sql(&self.url)
    }
}

/// A container's user may have no name.
pub(crate) fn user_and_host() -> String {
    let user = whoami::username().unwrap_or_else(|_| "unknown".to_owned());
    format!("{user}@{}", gethostname::gethostname().display())
}
