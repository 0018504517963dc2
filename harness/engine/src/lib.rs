//! What gpugate's runner and its command both need from the system: settings, the workspace and
//! its lists, child processes, GPU leases, the run folder and record files.

mod error;
pub mod frame;
mod lease;
pub mod lists;
pub mod logging;
mod machine_file;
mod record_file;
mod run;
mod settings;
pub mod sys;
mod text_file;
mod workspace;

pub use error::{Context, Error, Result};
pub use lease::{Claim, Demand, Lease, Ledger, Pressure, Slots, Ticket};
pub use machine_file::read_machine_file;
pub use record_file::RecordFile;
pub use run::{RunFolder, RunId, digest, replace_file, runtime_folder};
pub use settings::{Isolation, Settings, variable};
pub use text_file::{MAX_FILE_SIZE, TextFile};
pub use workspace::{Config, Workspace};
