//! Reads machine files.

use std::path::Path;

use gpugate_capabilities::Stack;
use gpugate_rules::{Lane, LaneFormat};
use serde::Deserialize;

use crate::{Error, Result, TextFile};

/// Read first, so that a later format is refused as such, whatever else has changed in it.
#[derive(Deserialize)]
struct LaneVersion {
    #[serde(rename = "format")]
    _format: LaneFormat,
}

/// The machine that `gpugate probe --json` or `gpugate run --save-lane` saved at `path`.
pub fn read_machine_file(path: &Path, root: &Path) -> Result<Lane> {
    let source = TextFile::read(path, root)?;
    let text = source.text.trim_start_matches('\u{feff}');
    let refuse = |why: String| Error::Input(format!("{}: {why}", source.name));
    if !text.trim_start().starts_with('{') {
        let cause =
            if text.trim().is_empty() { "it is empty" } else { "it does not start with `{`" };
        return Err(refuse(format!(
            "{cause}. A machine file is one JSON object, with no comment or other text around it: \
             write it with `gpugate run --save-lane NAME` or `gpugate probe --json`"
        )));
    }
    let lane: Lane = serde_json::from_str::<LaneVersion>(text)
        .and_then(|_| serde_json::from_str(text))
        .map_err(|error| refuse(format!("not a machine file that can be used: {error}")))?;
    if (lane.machine.stack == Stack::Usable) == lane.machine.devices.is_empty() {
        return Err(refuse("a machine has devices if its stack is usable, and only then".into()));
    }
    let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    Ok(Lane { name, ..lane })
}
