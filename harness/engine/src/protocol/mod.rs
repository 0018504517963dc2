//! What gpugate's processes say to each other, in the frames of `wire.rs`.
//!
//! | From, to | Messages |
//! |---|---|
//! | Client, keeper | `ToKeeper`, answered by `KeeperReply`s |
//! | Pool, worker | [`WorkerSetup`] and then [`ToWorker`], answered by [`FromWorker`] |
//! | Planner, child of the probe | The probe's `Question`, answered by its `ProbeUpdate`s |

mod messages;
mod role;
mod variables;

pub use messages::{
    Acquired, BuildStamp, FromWorker, Function, LeasedDevice, MemoryUse, Reuse, StartFailure, Task,
    TaskReport, ToWorker, WorkerSetup,
};
pub(crate) use messages::{IgnoredTests, Invocation};
pub use role::{BINARY_MARKER, Role};
pub(crate) use variables::Variables;
pub use variables::entries;
