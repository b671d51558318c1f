//! Handing the current view to readers with no atomic write.
//!
//! Raising and lowering a reference count costs more than the lookup that it protects. So each thread keeps the
//! reference that it used last, and lends it out again for as long as that view is the current one.

use std::cell::Cell;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arc_swap::{ArcSwap, Guard};
use parking_lot::Mutex;

use super::{Snapshot, View};

/// Nodes past this many in one process share places, and their readers sometimes take the slower way.
const PLACES: usize = 8;

thread_local! {
    static KEPT: [Cell<Option<Arc<View>>>; PLACES] = const { [const { Cell::new(None) }; PLACES] };
}

pub(crate) struct Published {
    view: ArcSwap<View>,
    /// The address of the current view, or zero while it is being replaced. A kept reference pins its own address, so
    /// an equal one can only be the same view.
    address: AtomicUsize,
    place: usize,
    /// Replaced views, held until no reader has them, so that a reader never pays for freeing one.
    retired: Mutex<Vec<Arc<View>>>,
}

impl Published {
    pub(crate) fn new(view: View) -> Self {
        static NODES: AtomicUsize = AtomicUsize::new(0);
        let place = NODES.fetch_add(1, Ordering::Relaxed) % PLACES;
        Self { view: ArcSwap::from_pointee(view), address: AtomicUsize::new(0), place, retired: Mutex::default() }
    }

    #[inline]
    pub(crate) fn snapshot(&self) -> Snapshot {
        let kept = KEPT.try_with(|kept| kept[self.place % PLACES].take()).ok().flatten();
        let current = kept.filter(|view| Arc::as_ptr(view).addr() == self.address.load(Ordering::SeqCst));
        Snapshot(Lent { view: current.or_else(|| Some(self.load_full())), place: self.place })
    }

    pub(crate) fn load(&self) -> Guard<Arc<View>> {
        self.view.load()
    }

    #[inline(never)]
    pub(crate) fn load_full(&self) -> Arc<View> {
        self.view.load_full()
    }

    pub(crate) fn store(&self, view: View) {
        let (view, mut retired) = (Arc::new(view), self.retired.lock());
        let address = Arc::as_ptr(&view).addr();
        // Cleared first, or one thread could still be lent the old view after another had seen the new.
        self.address.store(0, Ordering::SeqCst);
        retired.push(self.view.swap(view));
        self.address.store(address, Ordering::SeqCst);
    }

    pub(crate) fn free_retired(&self) {
        let unused: Vec<_> = self.retired.lock().extract_if(.., |view| Arc::strong_count(view) == 1).collect();
        drop(unused);
    }
}

/// A reference to a view, which goes to the thread that drops it.
#[derive(Clone)]
pub(super) struct Lent {
    /// `None` only inside `drop`.
    view: Option<Arc<View>>,
    place: usize,
}

impl Deref for Lent {
    type Target = View;

    #[inline]
    fn deref(&self) -> &View {
        self.view.as_deref().unwrap_or_else(|| unreachable!("a lent view was used after it was dropped"))
    }
}

impl Drop for Lent {
    #[inline]
    fn drop(&mut self) {
        // This fails only while the thread is ending, and then the reference is simply dropped.
        let _ = KEPT.try_with(|kept| kept[self.place % PLACES].replace(self.view.take()));
    }
}
