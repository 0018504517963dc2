//! What NVML says of the machine. This runs in a child.

use serde::{Deserialize, Serialize};

use super::question::Progress;
use crate::catalogue::declared::{DRIVER_MODELS, MIG_MODES, VIRTUALIZATION};
use crate::driver::nvml::{self, Nvml, NvmlHandle};
use crate::driver::{CallFailure, DriverError, Uuid};
use crate::{Fact, Facts, Reading, Value};

#[derive(Default, Serialize, Deserialize)]
pub struct NvmlReport {
    pub path: Option<String>,
    /// How many GPUs NVML counts, once it has started.
    pub count: Option<Result<u32, DriverError>>,
    /// `driver.version`.
    pub facts: Facts,
    pub gpus: Vec<NvmlGpu>,
}

/// A physical GPU, as NVML lists it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct NvmlGpu {
    /// NVML's index, which follows the PCI order.
    pub index: u32,
    /// Its UUID, or why it does not answer.
    pub uuid: Result<Uuid, DriverError>,
    /// NVML's name for it.
    pub name: Option<String>,
    /// Its memory in bytes. NVML withholds that on some machines.
    pub memory: Option<u64>,
    /// How much of that no process held.
    pub free_memory: Option<u64>,
    /// Its MIG mode, virtualization mode and driver model.
    pub facts: Facts,
    /// The MIG instances that this user may see.
    pub instances: Vec<MigInstance>,
}

/// A MIG instance, as NVML lists it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct MigInstance {
    /// Its slot on the GPU.
    pub slot: u32,
    /// Its UUID, or why that could not be read.
    pub uuid: Result<Uuid, DriverError>,
    /// NVML's name for it, which holds its profile.
    pub name: Option<String>,
    /// Its memory in bytes.
    pub memory: Option<u64>,
}

impl NvmlGpu {
    pub(super) fn is_partitioned(&self) -> bool {
        matches!(self.facts.value("gpu.mig"), Some(Value::Text(mode)) if mode == "enabled")
    }

    pub(super) fn has_instance(&self, uuid: Uuid) -> bool {
        self.instances.iter().any(|instance| instance.uuid == Ok(uuid))
    }
}

pub fn read(progress: &Progress<NvmlReport>) -> NvmlReport {
    let mut report = NvmlReport::default();
    if let Err(error) = fill(&mut report, progress) {
        report.count = Some(Err(error));
    }
    report
}

fn fill(report: &mut NvmlReport, progress: &Progress<NvmlReport>) -> Result<(), DriverError> {
    progress.doing(format!("loading {}", nvml::FILE));
    let nvml = Nvml::load()?;
    report.path = nvml.library.path_of("nvmlInit_v2");
    progress.save(report);
    progress.doing("in nvmlInit_v2");
    nvml.init()?;

    progress.doing("listing NVML's devices");
    report.facts.set(Fact::known("driver.version"), driver_version(&nvml));
    let count = nvml.count()?;
    report.count = Some(Ok(count));
    for index in 0..count {
        progress.save(report);
        progress.doing(format!("asking about NVML device {index}"));
        report.gpus.push(gpu(&nvml, index));
    }
    Ok(())
}

fn driver_version(nvml: &Nvml) -> Reading {
    nvml.driver_version().map_or_else(Reading::from, |text| match text.parse() {
        Ok(version) => Value::Version(version).into(),
        Err(_) => Reading::Unreadable(format!("nvmlSystemGetDriverVersion gave {text:?}")),
    })
}

fn gpu(nvml: &Nvml, index: u32) -> NvmlGpu {
    let handle = nvml.handle(index);
    let (uuid, name, memory) = identity(nvml, &handle);
    let free_memory = handle.as_ref().ok().and_then(|&handle| nvml.free_memory(handle).ok());
    let mut gpu = NvmlGpu {
        index,
        uuid,
        name,
        memory,
        free_memory,
        facts: Facts::default(),
        instances: Vec::new(),
    };
    let Ok(handle) = handle else { return gpu };

    let mig = match nvml.current_mig_mode(handle) {
        Err(error) if error.code() == Some(nvml::NOT_SUPPORTED) => {
            Value::Text("unsupported".to_owned()).into()
        }
        number => mode(number, &MIG_MODES[1..]),
    };
    gpu.facts.set(Fact::known("gpu.mig"), mig);
    let virtualization = mode(nvml.virtualization(handle), VIRTUALIZATION);
    gpu.facts.set(Fact::known("gpu.virtualization"), virtualization);
    gpu.facts.set(Fact::known("gpu.driver_model"), mode(nvml.driver_model(handle), DRIVER_MODELS));
    if gpu.is_partitioned() {
        let slots = 0..nvml.mig_slots(handle).unwrap_or(0);
        gpu.instances = slots.filter_map(|slot| instance(nvml, handle, slot)).collect();
    }
    gpu
}

fn identity(
    nvml: &Nvml,
    handle: &Result<NvmlHandle, DriverError>,
) -> (Result<Uuid, DriverError>, Option<String>, Option<u64>) {
    match *handle {
        Ok(handle) => (nvml.uuid(handle), nvml.name(handle).ok(), nvml.total_memory(handle).ok()),
        Err(ref error) => (Err(error.clone()), None, None),
    }
}

fn instance(nvml: &Nvml, gpu: NvmlHandle, slot: u32) -> Option<MigInstance> {
    let handle = nvml.mig_instance(gpu, slot);
    if handle.as_ref().is_err_and(|error| error.code() == Some(nvml::NOT_FOUND)) {
        return None;
    }
    let (uuid, name, memory) = identity(nvml, &handle);
    Some(MigInstance { slot, uuid, name, memory })
}

/// The word for one of NVML's numbered modes. A number that is new to us is kept.
fn mode(number: Result<u32, DriverError>, words: &[&str]) -> Reading {
    match number {
        Ok(number) => {
            let word = words.get(number as usize).map(|word| (*word).to_owned());
            Value::Text(word.unwrap_or_else(|| format!("unknown_{number}"))).into()
        }
        Err(error) if lacks(&error) => Reading::NotApplicable(error.to_string()),
        Err(error) => error.into(),
    }
}

fn lacks(error: &DriverError) -> bool {
    matches!(error.failure(), CallFailure::NoEntryPoint | CallFailure::Code(nvml::NOT_SUPPORTED))
}
