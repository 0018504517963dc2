//! Reads the lines of one record file.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use gpugate_engine::{Context, digest};
use gpugate_rules::{Record, RecordFormat};
use serde::Deserialize;
use serde_json::Value as Json;

use super::RunRecords;

/// gpugate 0.1.0 kept a failure's whole message, which may hold two large arrays.
const MAX_LINE: u64 = 1 << 30;

/// The runs in a file. There is more than one only if files were concatenated.
///
/// An unreadable line is an error, since it may have recorded a failure. The exception is a last
/// line that was cut off.
pub fn read(path: &Path) -> Result<Vec<RunRecords>> {
    let mut input = BufReader::new(File::open(path).context("read", path)?);
    let (name, mut runs) = (path.display(), Vec::<RunRecords>::new());
    let (mut line, mut cut_off) = (Vec::new(), None);
    for number in 1u64.. {
        line.clear();
        let length = (&mut input).take(MAX_LINE).read_until(b'\n', &mut line);
        match length.context("read", path)? as u64 {
            0 => break,
            MAX_LINE => {
                bail!("{name}:{number}: the line is over the limit of {} GiB", MAX_LINE >> 30)
            }
            _ => {}
        }
        let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        if text.is_empty() {
            continue;
        }
        if let Some(earlier) = cut_off {
            bail!(
                "{name}:{earlier}: the line is not a whole record: a record file has one on each line"
            );
        }
        let record = match serde_json::from_slice(text) {
            Ok(record) => record,
            Err(error) if error.is_eof() => {
                cut_off = Some(number);
                continue;
            }
            Err(error) => bail!("{name}:{number}: {}", describe_error(text, &error)),
        };
        runs.extend(new_run(&record, runs.last()));
        let Some(run) = runs.last_mut() else {
            bail!(
                "{name}:{number}: the file's beginning is lost: no `start` or `suite` precedes this"
            )
        };
        let is_stray = matches!(record, Record::Seal(_)) && run.start.is_none();
        ensure!(!is_stray, "{name}:{number}: this seal has no `start` before it");
        run.fingerprint = digest((run.fingerprint, text));
        run.add(record);
    }
    if let Some((run, number)) = runs.last_mut().zip(cut_off) {
        run.cut_off = Some(format!("{name}:{number}"));
    }
    Ok(runs)
}

/// The run that `record` begins, unless it continues the `current` one.
fn new_run(record: &Record, current: Option<&RunRecords>) -> Option<RunRecords> {
    let is_current = |id: &str| current.is_some_and(|run| run.id == id);
    match record {
        Record::Start(start) if !is_current(&start.run) || current?.start.is_some() => {
            Some(RunRecords::new(&start.run, start.time))
        }
        Record::Suite(suite) if !is_current(&suite.run) => {
            Some(RunRecords::new(&suite.run, suite.time))
        }
        _ => None,
    }
}

/// Why a line is not a record. If it is of a later format version, the message says only that.
fn describe_error(line: &[u8], error: &serde_json::Error) -> String {
    let Ok(text) = str::from_utf8(line) else {
        return "the line is not UTF-8: record files are plain UTF-8 text".to_owned();
    };
    let json: Json = serde_json::from_str(text).unwrap_or_default();
    let bodies = json.as_object().into_iter().flat_map(|object| object.values());
    let format = bodies.chain([&json]).find_map(|body| body.get("format"));
    match format.map(RecordFormat::deserialize) {
        Some(Err(later)) => later.to_string(),
        _ => {
            let hint = if json.is_object() { "" } else { "; each line must be one JSON object" };
            format!("not a gpugate record: {error}{hint}")
                .replace(" at line 1 column ", " at column ")
        }
    }
}
