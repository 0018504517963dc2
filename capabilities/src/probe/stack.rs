//! Tells a usable GPU stack from an absent one, where tests skip, and a broken one, where they fail.

use super::cuda::CudaReport;
use super::host;
use super::nvml::{NvmlGpu, NvmlReport};
use super::question::Answer;
use crate::Stack;
use crate::driver::cuda::{INVALID_DEVICE, NO_DEVICE, STUB_LIBRARY};
use crate::driver::{self, CallFailure, DriverError, MASK};

pub const STUCK_FIX: &str = "look for Xid lines in the kernel's log and reboot if nvidia-smi fails too; on a machine that is only slow, raise GPUGATE_PROBE_TIMEOUT";

/// `CUDA_VISIBLE_DEVICES`. Only CUDA knows what a mask selects, so this never interprets its entries.
pub struct Mask(Option<String>);

impl Mask {
    pub fn of_this_process() -> Self {
        Self(std::env::var_os(MASK).map(|mask| mask.to_string_lossy().into_owned()))
    }

    /// The usual ways to ask for no GPU. The last is Slurm's, for a job that was given none.
    fn asks_for_none(&self) -> bool {
        matches!(self.0.as_deref(), Some("" | "-1" | "NoDevFiles"))
    }

    /// Whether CUDA must be asked again without the mask. A mask of `0` on a sick machine gets the
    /// same answer as a mask of `5` on a healthy one.
    pub fn needs_second_look(&self, cuda: &Answer<CudaReport>) -> bool {
        self.0.is_some() && !self.asks_for_none() && finds_none(&cuda.report)
    }

    /// The variable, with its value unless that may hold a UUID.
    fn describe(&self) -> String {
        let is_plain =
            |mask: &&String| mask.chars().all(|c| c.is_ascii_digit() || ",- ".contains(c));
        match self.0.as_ref().filter(is_plain) {
            Some(mask) if mask.len() < 32 => format!("{MASK}={mask:?}"),
            _ => MASK.to_owned(),
        }
    }
}

fn finds_none(cuda: &CudaReport) -> bool {
    match &cuda.devices {
        Some(Ok(devices)) => devices.is_empty(),
        Some(Err(error)) => error.code() == Some(NO_DEVICE),
        None => false,
    }
}

fn broken(cause: String, fix: &str) -> Stack {
    Stack::Broken { cause, fix: fix.to_owned() }
}

pub fn judge(
    cuda: &Answer<CudaReport>,
    unmasked: Option<&Answer<CudaReport>>,
    mask: &Mask,
    nvml: &NvmlReport,
) -> Stack {
    if cuda.report.is_usable() {
        return Stack::Usable;
    }
    let hidden = unmasked.map_or(mask.asks_for_none(), |answer| answer.report.is_usable());
    if hidden && finds_none(&cuda.report) {
        return Stack::Absent { reason: format!("every GPU is hidden by {}", mask.describe()) };
    }
    let Answer { report, cut_short } = unmasked.unwrap_or(cuda);
    let error = match &report.devices {
        Some(Err(error)) => error.clone(),
        Some(Ok(_)) => {
            DriverError::new("cuDeviceGetCount", CallFailure::Unexpected("0".to_owned()))
        }
        None => return broken(cut_short.clone().unwrap_or_default(), STUCK_FIX),
    };
    let missing = matches!(error.failure(), CallFailure::NotLoaded(_));
    if !(missing || finds_none(report) || error.code() == Some(STUB_LIBRARY)) {
        return match (error.code(), &mask.0) {
            (Some(INVALID_DEVICE), Some(_)) => broken(
                format!("{error}, so CUDA refuses {}", mask.describe()),
                &format!("name each device once in {MASK}"),
            ),
            _ => broken(error.to_string(), error.fix()),
        };
    }
    match sign_of_gpu(nvml) {
        None => Stack::Absent { reason: format!("no NVIDIA GPU: {error}") },
        Some(sign) if missing => broken(
            format!("{error}, although {sign}"),
            "install the driver's CUDA library; a container needs `compute` in NVIDIA_DRIVER_CAPABILITIES",
        ),
        Some(sign) => out_of_reach(&error, &sign, report, nvml),
    }
}

/// There is a GPU, and the libcuda that was loaded does not find it.
fn out_of_reach(error: &DriverError, sign: &str, cuda: &CudaReport, nvml: &NvmlReport) -> Stack {
    let is_empty_mig = |gpu: &&NvmlGpu| gpu.is_partitioned() && gpu.instances.is_empty();
    if let Some(gpu) = nvml.gpus.iter().find(is_empty_mig).filter(|_| finds_none(cuda)) {
        return broken(
            format!(
                "MIG is on for GPU {}, which has no instance that this user may use",
                gpu.index
            ),
            "create one with `nvidia-smi mig -cgi PROFILE -C`, or turn MIG off with `nvidia-smi -mig 0`",
        );
    }
    let path = cuda.path.as_deref().unwrap_or_default();
    let fix = match host::has_wsl_driver() && !path.starts_with("/usr/lib/wsl/") {
        true => {
            "remove the distribution's NVIDIA driver packages, so that the libcuda in /usr/lib/wsl/lib is loaded"
        }
        false => error.fix(),
    };
    // Any other path may hold a user's name, and this text goes into records.
    let library = match ["/usr/", "/lib", "/opt/"].iter().any(|system| path.starts_with(system)) {
        true => format!("{path} was loaded"),
        false => "`gpugate probe` shows which libcuda was loaded".to_owned(),
    };
    broken(format!("{error}, although {sign} ({library})"), fix)
}

fn sign_of_gpu(nvml: &NvmlReport) -> Option<String> {
    match &nvml.count {
        Some(Ok(1)) => Some("NVML lists a GPU".to_owned()),
        Some(Ok(count @ 2..)) => Some(format!("NVML lists {count} GPUs")),
        Some(Err(error)) if error.code() == Some(driver::nvml::VERSION_MISMATCH) => {
            Some("NVIDIA's kernel module is loaded".to_owned())
        }
        _ if host::has_wsl_driver() => Some("WSL has NVIDIA's driver".to_owned()),
        _ => host::device_node().map(|node| format!("{node} exists")),
    }
}
