//! What gpugate's processes say to each other, in the frames of [`wire`](crate::wire).
//!
//! | From, to | Messages |
//! |---|---|
//! | Client, keeper | [`TestRequest`], answered by [`KeeperReply`]s |
//! | Pool, worker | [`WorkerSetup`] and then [`ToWorker`], answered by [`FromWorker`] |
//! | Planner, child of the probe | The probe's `Question`, answered by its `Update`s |

mod messages;
mod role;
mod variables;

pub use messages::{
    BuildStamp, FromWorker, Function, LeasedDevice, Reuse, Task, TaskReport, ToWorker, WorkerSetup,
};
pub(crate) use messages::{IgnoredTests, Invocation, KeeperReply, TestRequest};
pub use role::{BINARY_MARKER, Role};
pub(crate) use variables::Variables;
pub use variables::entries;
