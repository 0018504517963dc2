//! The table that puts each device's CUDA, NVML and EGL indices side by side.

use gpugate_capabilities::driver::{DriverError, Uuid};
use gpugate_capabilities::probe::{EglDevice, Probe};
use gpugate_capabilities::{Fact, Facts, Size, Value};

use super::common::cell;
use crate::output;

/// The columns that show a fact, between the indices and the UUID.
const COLUMNS: [(&str, &str); 7] = [
    ("Name", "gpu.name"),
    ("SM", "gpu.sm"),
    ("Memory", "gpu.memory"),
    ("MIG", "gpu.mig"),
    ("Virtualization", "gpu.virtualization"),
    ("Model", "gpu.driver_model"),
    ("Concurrent managed", "gpu.concurrent_managed_access"),
];

/// A GPU, a MIG instance or an EGL device, as whichever libraries list it know it.
#[derive(Default)]
struct Row {
    cuda: Option<usize>,
    /// An index, or `index/slot` for a MIG instance.
    nvml: Option<String>,
    egl: Option<usize>,
    uuid: Option<Uuid>,
    facts: Facts,
}

impl Row {
    fn named(name: &str) -> Self {
        let mut row = Self::default();
        row.facts.set(Fact::known("gpu.name"), Value::Text(name.to_owned()));
        row
    }

    fn of_nvml(
        place: String,
        uuid: &Result<Uuid, DriverError>,
        name: Option<&str>,
        memory: Option<u64>,
    ) -> Self {
        let mut row = Self::named(name.unwrap_or("does not answer"));
        if let Some(bytes) = memory {
            row.facts.set(Fact::known("gpu.memory"), Value::Size(Size(bytes)));
        }
        Self { nvml: Some(place), uuid: uuid.clone().ok(), ..row }
    }
}

/// The row that `is_it` picks, or else a new one.
fn row_where(rows: &mut Vec<Row>, is_it: impl Fn(&Row) -> bool, new: Row) -> &mut Row {
    let index = rows.iter().position(is_it).unwrap_or_else(|| {
        rows.push(new);
        rows.len() - 1
    });
    &mut rows[index]
}

fn rows(probe: &Probe) -> Vec<Row> {
    let mut rows = Vec::new();
    for gpu in &probe.nvml {
        let mut row =
            Row::of_nvml(gpu.index.to_string(), &gpu.uuid, gpu.name.as_deref(), gpu.memory);
        row.facts.merge(&gpu.facts);
        rows.push(row);
        rows.extend(gpu.instances.iter().map(|instance| {
            let place = format!("{}/{}", gpu.index, instance.slot);
            Row::of_nvml(place, &instance.uuid, instance.name.as_deref(), instance.memory)
        }));
    }
    for (ordinal, (id, device)) in probe.ids.iter().zip(&probe.machine.devices).enumerate() {
        let uuid = Some(id.uuid);
        let row = row_where(&mut rows, |row| row.uuid == uuid, Row { uuid, ..Row::default() });
        row.cuda = Some(ordinal);
        row.facts.merge(&device.facts);
    }
    for (index, device) in probe.egl.iter().enumerate() {
        let (uuid, cuda, name) = match *device {
            EglDevice::Gpu(uuid) => (Some(uuid), None, "an NVIDIA GPU"),
            EglDevice::Ordinal(ordinal) => (None, Some(ordinal), "an NVIDIA GPU"),
            EglDevice::Hidden => (None, None, "a masked NVIDIA GPU"),
            EglDevice::Software => (None, None, "software renderer"),
            EglDevice::Foreign => (None, None, "another driver's GPU"),
            EglDevice::Unknown(_) => (None, None, "does not answer"),
        };
        let is_it = |row: &Row| {
            row.egl.is_none()
                && (uuid.is_some() && row.uuid == uuid || cuda.is_some() && row.cuda == cuda)
        };
        row_where(&mut rows, is_it, Row { uuid, ..Row::named(name) }).egl = Some(index);
    }
    rows
}

/// Empty if no library lists a device.
pub fn render(probe: &Probe) -> String {
    let rows = rows(probe);
    if rows.is_empty() {
        return String::new();
    }
    let applies =
        |(_, fact): &(&str, &'static str)| rows.iter().any(|row| row.facts.value(fact).is_some());
    let columns: Vec<_> = COLUMNS.into_iter().filter(applies).collect();
    let titles = columns.iter().map(|(title, _)| *title);
    let titles: Vec<_> =
        ["CUDA", "NVML", "EGL"].into_iter().chain(titles).chain(["UUID"]).collect();
    let cells = |row: &Row| {
        let number = |index: Option<usize>| index.map(|index| index.to_string());
        let indices = [number(row.cuda), row.nvml.clone(), number(row.egl)];
        let facts = columns.iter().map(|(_, fact)| row.facts.get(&Fact::known(fact)).map(cell));
        let all = indices.into_iter().chain(facts).chain([row.uuid.map(|uuid| uuid.to_string())]);
        all.map(|cell| cell.unwrap_or_else(|| "-".to_owned())).collect()
    };
    output::table(&titles, rows.iter().map(cells))
}
