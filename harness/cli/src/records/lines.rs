//! Reads the lines of one record file.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use gpugate_engine::{Context, MAX_FILE_SIZE, digest};
use gpugate_rules::{PlanRecord, Record, RecordFormat};
use serde::Deserialize;
use serde_json::Value as Json;

use super::Run;

/// The runs in a file: one, unless files were joined. A line that cannot be read may have been a
/// failure, so it is an error, unless it is the last and merely cut off.
pub fn read(path: &Path) -> Result<Vec<Run>> {
    let mut input = BufReader::with_capacity(1 << 16, File::open(path).context("read", path)?);
    let (name, mut runs) = (path.display(), Vec::<Run>::new());
    let (mut line, mut cut_off) = (Vec::new(), None);
    let mut plans = Vec::<PlanRecord>::new();
    for number in 1u64.. {
        line.clear();
        let length = (&mut input).take(MAX_FILE_SIZE).read_until(b'\n', &mut line);
        match length.context("read", path)? as u64 {
            0 => break,
            MAX_FILE_SIZE => {
                bail!("{name}:{number}: the line is over the limit of {} MiB", MAX_FILE_SIZE >> 20)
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
            Err(error) => bail!("{name}:{number}: {}", complaint(text, &error)),
        };
        let continues = |plan: &PlanRecord| plans.last().is_none_or(|l| l.binary == plan.binary);
        if !matches!(&record, Record::Plan(plan) if continues(plan))
            && let Some(run) = runs.last_mut()
        {
            run.add_plans(&mut plans);
        }
        let current = runs.last();
        let opened = match &record {
            Record::Start(start) if current.is_some_and(|run| run.start.is_some()) => {
                Some((&start.run, start.time))
            }
            Record::Start(start) => Some((&start.run, start.time)).filter(|r| is_new(current, r.0)),
            Record::Suite(suite) => Some((&suite.run, suite.time)).filter(|r| is_new(current, r.0)),
            _ => None,
        };
        runs.extend(opened.map(|(id, time)| Run::new(id, time)));
        let Some(run) = runs.last_mut() else {
            bail!(
                "{name}:{number}: the file's beginning is lost: no `start` or `suite` precedes this"
            )
        };
        let is_stray = matches!(record, Record::Seal(_)) && run.start.is_none();
        ensure!(!is_stray, "{name}:{number}: this seal has no `start` before it");
        if let Record::Plan(plan) = record {
            // Most lines are plans, and the line before them has the run's id and time.
            run.fingerprint = run.fingerprint.wrapping_add(text.len() as u64);
            plans.push(plan);
        } else {
            run.fingerprint = digest((run.fingerprint, text));
            run.add(record);
        }
    }
    if let Some(run) = runs.last_mut() {
        run.add_plans(&mut plans);
    }
    if let Some((run, number)) = runs.last_mut().zip(cut_off) {
        run.cut_off = Some(format!("{name}:{number}"));
    }
    Ok(runs)
}

fn is_new(current: Option<&Run>, id: &str) -> bool {
    current.is_none_or(|run| run.id != id)
}

/// A later format is refused as such, whatever else has changed in it.
fn complaint(line: &[u8], error: &serde_json::Error) -> String {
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
