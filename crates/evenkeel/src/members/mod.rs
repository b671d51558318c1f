//! Knowing who follows a namespace, and what each of them still holds.

mod claim;
mod fence;
mod holds;
mod intent;
mod keeper;
mod pin;
mod report;
mod roster;
mod settle;
mod verify;

pub use self::claim::Claim;
pub use self::fence::Fence;
pub(crate) use self::fence::withdraw_while_fenced;
pub(crate) use self::holds::Membership;
pub use self::intent::Intent;
pub(crate) use self::keeper::{Keeper, leave, reap};
pub use self::pin::Pin;
pub use self::roster::{Member, MemberFailure, MemberPin};
pub use self::settle::{Blocker, BlockerReason, Settle};
pub use self::verify::Verdict;
