//! The lines that open and seal a run's record file.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use gpugate_capabilities::FormatVersion;
use gpugate_engine::{RecordFile, RunId, Workspace};
use gpugate_rules::{Record, SealRecord, Shard, StartRecord};

use crate::process::{self, Failed};

/// A run whose start is recorded.
pub struct OpenRun {
    pub id: RunId,
    pub path: PathBuf,
    file: RecordFile,
}

impl OpenRun {
    pub fn start(
        workspace: &Workspace,
        id: RunId,
        lane: Option<String>,
        shard: Option<Shard>,
    ) -> Result<Self> {
        let path = workspace.new_record_file(&id);
        let file = RecordFile::open(&path)?;
        let time = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs());
        let start = StartRecord { format: FormatVersion, run: id.id.clone(), time, lane, shard };
        file.append([Record::Start(start)])?;
        Ok(Self { id, path, file })
    }

    pub fn seal(&self, seal: SealRecord) -> Result<()> {
        Ok(self.file.append([Record::Seal(seal)])?)
    }
}

pub fn blank_seal() -> SealRecord {
    let (complaints, caveats) = Default::default();
    SealRecord { filtered: false, selected: None, exit: 0, complaints, caveats }
}

/// Makes `seal` say that the run stopped on `error`.
pub fn blame(seal: &mut SealRecord, error: &anyhow::Error) {
    let failed = error.downcast_ref::<Failed>().map(|it| process::exit_code(it.status));
    seal.exit = process::interruption().or(failed).unwrap_or(2).into();
    seal.complaints.push(error.to_string());
}

/// Records a run that stopped before it built anything, so that a report does not take the run
/// before it for the last. Outside a workspace there is nowhere to record it, and no report.
pub fn refusal(manifest_path: Option<&Path>, lane: Option<String>, error: &anyhow::Error) {
    let folder = manifest_path.filter(|path| path.is_file()).map(|path| path.with_file_name("."));
    let Ok(workspace) = Workspace::around(&folder.unwrap_or(".".into())) else { return };
    if workspace.root.join("Cargo.toml").is_file() {
        let mut seal = blank_seal();
        blame(&mut seal, error);
        // The user is about to see `error`, which matters more than one from here.
        let run = OpenRun::start(&workspace, RunId::owned_here(), lane, None);
        run.and_then(|run| run.seal(seal)).ok();
    }
}
