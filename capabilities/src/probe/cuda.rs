//! What CUDA says of the machine. This runs in a child.

use serde::{Deserialize, Serialize};

use super::derived;
use super::question::Progress;
use crate::catalogue::{self, Source, Type};
use crate::driver::cuda::{self, Cuda};
use crate::driver::{DriverError, Uuid};
use crate::{Device, Fact, Facts, Reading, Size, Value, Version};

/// The name that cudarc and linkers try first, and under which the toolkit ships its stub.
const DEVELOPMENT_FILE: &str = "libcuda.so";

#[derive(Default, Serialize, Deserialize)]
pub struct CudaReport {
    pub path: Option<String>,
    pub version: Option<Result<i32, DriverError>>,
    pub devices: Option<Result<Vec<CudaDevice>, DriverError>>,
    /// The path of a stub that `libcuda.so` leads to, although the driver works.
    pub shadowing_stub: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct CudaDevice {
    pub uuid: Uuid,
    /// The whole GPU's UUID, which differs for a MIG instance.
    pub physical: Uuid,
    pub device: Device,
}

impl CudaReport {
    pub fn is_usable(&self) -> bool {
        matches!(&self.devices, Some(Ok(devices)) if !devices.is_empty())
    }
}

pub fn read(progress: &Progress<CudaReport>) -> CudaReport {
    let mut report = CudaReport::default();
    report.devices = Some(devices(&mut report, progress));
    if report.is_usable() && cfg!(target_os = "linux") {
        progress.save(&report);
        progress.doing(format!("loading {DEVELOPMENT_FILE}"));
        report.shadowing_stub = shadowing_stub();
    }
    report
}

fn devices(
    report: &mut CudaReport,
    progress: &Progress<CudaReport>,
) -> Result<Vec<CudaDevice>, DriverError> {
    progress.doing(format!("loading {}", cuda::FILE));
    let cuda = Cuda::load(cuda::FILE)?;
    report.path = cuda.library.path_of("cuInit");
    progress.doing("in cuDriverGetVersion");
    let version = report.version.insert(cuda.version()).clone().ok();
    progress.save(report);
    progress.doing("in cuInit");
    cuda.init()?;

    progress.doing("listing CUDA's devices");
    let all = cuda.devices()?;
    let describe = |(ordinal, &device): (usize, &cuda::DeviceHandle)| {
        progress.doing(format!("asking about CUDA device {ordinal}"));
        let uuid = cuda.uuid(device)?;
        let peers = all.iter().enumerate().filter(|(other, _)| *other != ordinal);
        let peers = peers.filter_map(|(other, &peer)| {
            cuda.reaches(device, peer).map(|reaches| reaches.then_some(other)).transpose()
        });
        let peers = peers.collect::<Result<_, _>>().ok();
        let physical = cuda.physical_uuid(device).unwrap_or(uuid);
        Ok(CudaDevice {
            uuid,
            physical,
            device: Device { peers, facts: facts(&cuda, device, version) },
        })
    };
    all.iter().enumerate().map(describe).collect()
}

fn shadowing_stub() -> Option<String> {
    let other = Cuda::load(DEVELOPMENT_FILE).ok()?;
    let is_stub = other.init().err()?.code() == Some(cuda::STUB_LIBRARY);
    other.library.path_of("cuInit").filter(|_| is_stub)
}

fn facts(cuda: &Cuda, device: cuda::DeviceHandle, driver: Option<i32>) -> Facts {
    let mut facts = Facts::default();
    let unknown = || Reading::NotApplicable("the driver does not know this attribute".to_owned());
    // compute-sanitizer reports every refused call, which would fail the listing that it wraps.
    let last_to_ask = driver.filter(|_| super::host::under_sanitizer()).and_then(last_attribute);
    for spec in catalogue::all() {
        let (Source::Attribute(number), Some(fact)) = (spec.source, Fact::of(spec)) else {
            continue;
        };
        if last_to_ask.is_some_and(|last| number > last) {
            facts.set(fact, unknown());
            continue;
        }
        let reading = match cuda.attribute(device, number) {
            Ok(value) if spec.ty == Type::Bool => (value != 0).into(),
            Ok(value) => Value::Int(value.into()).into(),
            Err(error) if error.code() == Some(cuda::INVALID_VALUE) && may_lack(driver, number) => {
                unknown()
            }
            Err(error) => error.into(),
        };
        facts.set(fact, reading);
    }
    let name = cuda.name(device).map(Value::Text);
    facts.set(Fact::known("gpu.name"), name.map_or_else(Reading::from, Reading::from));
    let memory = cuda.total_memory(device).map(|bytes| Value::Size(Size(bytes as u64)));
    facts.set(Fact::known("gpu.memory"), memory.map_or_else(Reading::from, Reading::from));
    derived::add(&mut facts);
    facts
}

/// Every driver since CUDA 11.3 knows the attributes up to 119, bar three that were retired. From
/// such a driver, a refusal of one of those is an error and not a sign of age.
fn may_lack(driver: Option<i32>, attribute: i32) -> bool {
    attribute > 119 || (92..=94).contains(&attribute) || driver.is_some_and(|v| v < 11_030)
}

/// The highest attribute in the `cuda.h` of a driver's CUDA version, from 11.8 on.
fn last_attribute(driver: i32) -> Option<i32> {
    #[rustfmt::skip]
    const RAISED: [(i32, i32); 10] = [
        (11_080, 124), (12_000, 129), (12_010, 132), (12_020, 134), (12_050, 135),
        (12_080, 143), (13_000, 147), (13_010, 148), (13_030, 156), (13_040, 161),
    ];
    RAISED.iter().rfind(|(since, _)| driver >= *since).map(|(_, last)| *last)
}

/// The reading of `driver.cuda`.
pub fn version_reading(version: Result<i32, DriverError>) -> Reading {
    version
        .map_or_else(Reading::from, |number| Value::Version(Version::packed(number as u32)).into())
}

impl From<DriverError> for Reading {
    fn from(error: DriverError) -> Self {
        Self::Unreadable(error.to_string())
    }
}
