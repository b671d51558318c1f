//! Comparing the declared tables with the catalog, and touching whatever may have changed unseen.

use std::collections::BTreeSet;
use std::time::Duration;

use super::Store;
use crate::backend::sql::{self, level};
use crate::backend::{self, Finding};
use crate::model::{Commit, Declaration, Error, Result, Tracked, Tracking};

const INSPECT_TIMEOUT: Duration = Duration::from_secs(10);

impl Store {
    /// Every table that is declared as tracked, and whether it is. It makes the check that running nodes make three
    /// times a lease, so it may touch. It also declares any triggers that an older release has made.
    ///
    /// On a store that an older release made, it fails as [`Incompatible`](crate::ErrorKind::Incompatible) until
    /// [`init`](Self::init) has been called.
    pub async fn tracked(&self) -> Result<Vec<Tracked>> {
        let dialect = self.dialect()?;
        if !self.can_declare().await? {
            return Err(needs_init());
        }
        let declared = self.declarations().await?;
        let mut found = self.request(|| sql::adopt(dialect)).await?;
        found.retain(|new| !declared.iter().any(|old| (&old.table, &old.rule) == (&new.table, &new.rule)));
        self.declare(&found).await?;
        let mut tracked: Vec<_> = self.check_now().await?.iter().map(Tracked::from).collect();
        tracked.sort_by(|a, b| (&a.table, &a.key).cmp(&(&b.table, &b.key)));
        Ok(tracked)
    }

    /// Has the cluster check for this tracking, whether or not its triggers are there. Returns the declaration.
    pub(crate) async fn rely_on(&self, tracking: &Tracking) -> Result<Declaration> {
        let declaration = Declaration::new(&self.describe(&tracking.table).await?.1.full_name(), tracking);
        if !self.can_declare().await? {
            return Err(needs_init());
        }
        self.declare(std::slice::from_ref(&declaration)).await.map(|()| declaration)
    }

    pub(crate) async fn declarations(&self) -> Result<Vec<Declaration>> {
        let tracking = self.tracking()?;
        self.request(|| tracking.declarations()).await
    }

    /// Whether it is this caller's turn to check, as no check has begun within `spacing`.
    pub(crate) async fn begin_check(&self, spacing: Duration) -> Result<bool> {
        self.tracking()?.begin_check(spacing).await
    }

    /// A table that cannot be looked up within `timeout` counts as faulty: not knowing must not pass for knowing.
    pub(crate) async fn check_tracking(&self, timeout: Duration) -> Result<Vec<Declaration>> {
        let (tracking, mut declarations) = (self.tracking()?, self.declarations().await?);
        let (mut prefixes, mut changed, mut is_hanging) = (BTreeSet::new(), Vec::new(), false);
        for declaration in &mut declarations {
            let inspected = match is_hanging {
                true => None,
                false => self.env.within(timeout, self.request(|| tracking.inspect(declaration))).await,
            };
            is_hanging = inspected.is_none();
            let inspected = inspected.unwrap_or_else(|| Err(Error::unavailable("the catalog is slow to answer")));
            let Finding { fingerprint, fault } = inspected.unwrap_or_else(|error| Finding {
                fingerprint: String::new(),
                fault: Some(format!("it cannot be checked: {error}")),
            });
            let has_changed = (&fingerprint, &fault) != (&declaration.fingerprint, &declaration.fault);
            if has_changed || fault.is_some() {
                prefixes.insert(declaration.prefix());
            }
            (declaration.fingerprint, declaration.fault) = (fingerprint, fault);
            changed.extend(has_changed.then(|| declaration.clone()));
        }
        // The touches go first. A crash in between only repeats them.
        for prefixes in Vec::from_iter(prefixes).chunks(Commit::MAX_OPERATIONS) {
            self.commit(prefixes.iter().fold(Commit::new(), Commit::touch_prefix)).await?;
        }
        let stamp = Declaration::stamp(&declarations);
        self.request(|| tracking.record_check(&changed, stamp)).await?;
        Ok(declarations)
    }

    pub(super) async fn can_declare(&self) -> Result<bool> {
        let dialect = self.dialect()?;
        Ok(self.request(|| level::read(dialect)).await? >= 1)
    }

    /// Each is checked at once by whoever checks next, and so has its prefix touched.
    pub(super) async fn declare(&self, declarations: &[Declaration]) -> Result<()> {
        let dialect = self.dialect()?;
        let statements: Vec<_> =
            declarations.iter().map(|it| sql::declare(dialect.syntax(), "", &self.namespace, it)).collect();
        if statements.is_empty() { Ok(()) } else { self.request(|| dialect.execute(&statements)).await.map(drop) }
    }

    /// It counts as the cluster's turn, once it has succeeded.
    pub(super) async fn check_now(&self) -> Result<Vec<Declaration>> {
        let declarations = self.check_tracking(INSPECT_TIMEOUT).await?;
        self.request(|| self.begin_check(Duration::ZERO)).await?;
        Ok(declarations)
    }

    fn tracking(&self) -> Result<&dyn backend::Tracking> {
        self.backend.tracking().ok_or_else(|| self.has_no_sql())
    }
}

pub(super) fn needs_init() -> Error {
    Error::incompatible(
        "this store was made by an older release, so lost triggers go unnoticed; run `evenkeel init`, which needs no \
         server to stop",
    )
}
