//! A user's project: its workspace, its settings, and the files that gpugate reads and writes there.

mod machine_file;
mod old_runs;
mod private_paths;
mod record_file;
mod settings;
mod target;
pub(crate) mod text_file;
mod workspace;

pub use machine_file::read_machine_file;
pub(crate) use private_paths::without_folders;
pub use record_file::RecordFile;
pub use settings::{Isolation, Settings};
pub use target::{BuiltFrom, crate_of, sources_of};
pub use text_file::TextFile;
pub(crate) use workspace::Workers;
pub use workspace::Workspace;
