//! Going back through the commits' headers, and noting the revisions that have none.

use std::ops::RangeInclusive;

use crate::backend::Pull;
use crate::backend::journal::{Header, headers_up_to};
use crate::model::{Result, Revision, Version};
use crate::store::Store;

/// Most walks are short, so pages begin small.
const FIRST_PAGE: usize = 32;
const LARGEST_PAGE: usize = 2048;

pub(super) struct Walk<'a> {
    store: &'a Store,
    pub(super) head: Version,
    pub(super) gaps: Vec<RangeInclusive<u64>>,
    /// The revision that should come next.
    expected: Revision,
    page: std::vec::IntoIter<Header>,
    page_size: usize,
}

impl<'a> Walk<'a> {
    pub(super) async fn from_head(store: &'a Store) -> Result<Self> {
        let (head, journal) = (store.pull(&Pull::about(Vec::new())).await?.head.version, store.backend.journal());
        store.request(|| journal.check_recording()).await?;
        Ok(Self {
            store,
            head,
            gaps: Vec::new(),
            expected: head.revision,
            page: Vec::new().into_iter(),
            page_size: FIRST_PAGE,
        })
    }

    pub(super) async fn header(store: &Store, revision: Revision) -> Result<Option<Header>> {
        Ok(headers(store, revision, 1).await?.pop().filter(|header| header.revision == revision))
    }

    /// Before the first step.
    pub(super) fn skip_to(&mut self, revision: Revision) {
        self.expected = self.expected.min(revision);
    }

    /// The next header that is above `floor`.
    pub(super) async fn next(&mut self, floor: Revision) -> Result<Option<Header>> {
        let floor = floor.max(0);
        if self.expected <= floor {
            return Ok(None);
        }
        if self.page.len() == 0 {
            let size = self.page_size.min((self.expected - floor).try_into().unwrap_or(usize::MAX));
            self.page = headers(self.store, self.expected, size).await?.into_iter();
            self.page_size = (self.page_size * 4).min(LARGEST_PAGE);
        }
        let header = self.page.next().filter(|header| header.revision > floor);
        let found = header.as_ref().map_or(floor, |header| header.revision);
        self.gaps.extend((found < self.expected).then(|| found.cast_unsigned() + 1..=self.expected.cast_unsigned()));
        self.expected = found - 1;
        Ok(header)
    }
}

async fn headers(store: &Store, up_to: Revision, limit: usize) -> Result<Vec<Header>> {
    let journal = store.backend.journal();
    store.request(|| journal.rows(headers_up_to(up_to), limit)).await?.into_iter().map(Header::read).collect()
}
