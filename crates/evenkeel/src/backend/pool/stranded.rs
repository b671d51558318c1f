//! Sessions that this process has given up, and that their server may still hold.
//!
//! Behind a link that has gone silent, a server never hears that its client hung up. Each such session would keep its
//! place, and any locks, until the server ran out of places. So the next connection to that server ends them.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::backend::address::Endpoint;

/// Several times the connections that one store can have.
const REMEMBERED: usize = 64;

#[derive(Clone, Default)]
pub(in crate::backend) struct Stranded(Arc<Mutex<VecDeque<GivenUp>>>);

#[derive(Clone, PartialEq)]
pub(in crate::backend) struct GivenUp {
    server: Endpoint,
    /// An SQL condition that holds for this session alone, in the server's list of sessions.
    pub(in crate::backend) identity: String,
    pub(in crate::backend) at: Instant,
}

/// Kept by a session, to record its end.
pub(in crate::backend) struct Tag {
    list: Stranded,
    server: Endpoint,
    identity: String,
}

impl Stranded {
    pub(in crate::backend) fn tag(&self, server: &Endpoint, identity: String) -> Tag {
        Tag { list: self.clone(), server: server.clone(), identity }
    }

    pub(in crate::backend) fn on(&self, server: &Endpoint) -> Vec<GivenUp> {
        self.0.lock().iter().filter(|session| session.server == *server).cloned().collect()
    }

    pub(in crate::backend) fn forget(&self, ended: &[GivenUp]) {
        self.0.lock().retain(|session| !ended.contains(session));
    }
}

impl Drop for Tag {
    fn drop(&mut self) {
        let mut list = self.list.0.lock();
        if list.len() == REMEMBERED {
            list.pop_front();
        }
        let identity = std::mem::take(&mut self.identity);
        list.push_back(GivenUp { server: self.server.clone(), identity, at: Instant::now() });
    }
}
