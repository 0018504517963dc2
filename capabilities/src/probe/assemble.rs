//! Joins what CUDA, NVML and EGL said into one machine. Devices are matched by UUID, never by index.

use super::cuda::{self, CudaDevice, CudaReport};
use super::egl::{self, EglDevice, EglReport};
use super::findings::{Probe, Problem};
use super::nvml::{NvmlGpu, NvmlReport};
use super::question::Answer;
use super::stack::STUCK_FIX;
use crate::driver::nvml::DRIVER_NOT_LOADED;
use crate::driver::{CallFailure, DeviceId, DriverError};
use crate::{Fact, Facts, Machine, Reading, Stack, Value};

/// Fills in a probe that has its host facts and its stack.
pub fn fill(
    probe: &mut Probe,
    cuda: Answer<CudaReport>,
    nvml: Answer<NvmlReport>,
    egl: Option<Answer<EglReport>>,
) {
    let egl_path = egl.as_ref().and_then(|egl| egl.report.path.clone());
    let paths =
        [("CUDA", cuda.report.path.clone()), ("NVML", nvml.report.path.clone()), ("EGL", egl_path)];
    probe.libraries.extend(paths.into_iter().filter_map(|(name, path)| Some((name.into(), path?))));
    probe.problems = problems(&probe.machine.stack, &cuda, &nvml, egl.as_ref());

    let machine = &mut probe.machine;
    let devices = cuda.report.devices.and_then(Result::ok).unwrap_or_default();
    for (ordinal, found) in devices.into_iter().enumerate() {
        let (id, partitioning) = partitioning(&found, &nvml, machine);
        let mut device = found.device;
        device.facts.merge(&partitioning);
        if let Some(egl) = &egl {
            let index = egl::find(egl, ordinal, &id);
            let matched = match &index {
                Err(unknown @ Reading::Unreadable(_)) => unknown.clone(),
                index => index.is_ok().into(),
            };
            device.facts.set(Fact::known("gpu.egl"), matched);
            let index = index.map_or_else(|none| none, |index| Value::Int(index as i64).into());
            device.facts.set(Fact::known("gpu.egl_index"), index);
        }
        machine.devices.push(device);
        probe.ids.push(id);
    }
    stack_facts(machine, cuda.report.version, &nvml);
    probe.nvml = nvml.report.gpus;
    probe.egl = egl.and_then(|egl| egl.report.devices?.ok()).unwrap_or_default();
}

fn stack_facts(
    machine: &mut Machine,
    cuda_version: Option<Result<i32, DriverError>>,
    nvml: &Answer<NvmlReport>,
) {
    let nvml_usable = match (&nvml.report.count, &machine.stack) {
        (Some(Ok(_)), _) => true.into(),
        (Some(Err(error)), stack) if is_not_installed(error, stack) => false.into(),
        _ => nvml_silence(nvml, machine),
    };
    let driver_version = nvml.report.facts.get(&Fact::known("driver.version")).cloned();
    let driver_cuda = match (cuda_version, &machine.stack) {
        (None | Some(Err(_)), Stack::Absent { reason }) => Reading::NotApplicable(reason.clone()),
        (version, _) => version.map_or(false.into(), cuda::version_reading),
    };
    let readings = [
        ("cuda", (machine.stack == Stack::Usable).into()),
        ("gpu.count", Value::Int(machine.devices.len() as i64).into()),
        ("nvml", nvml_usable),
        ("driver.version", driver_version.unwrap_or_else(|| nvml_silence(nvml, machine))),
        ("driver.cuda", driver_cuda),
    ];
    for (name, reading) in readings {
        let tells_something =
            matches!(reading.value(), Some(Value::Bool(true) | Value::Version(_)));
        let reading = match &machine.stack {
            Stack::Broken { cause, .. } if !tells_something => Reading::Unreadable(cause.clone()),
            _ => reading,
        };
        machine.facts.set(Fact::known(name), reading);
    }
}

/// Whether NVML's failure means only that the machine does without it.
fn is_not_installed(error: &DriverError, stack: &Stack) -> bool {
    match error.failure() {
        CallFailure::NotLoaded(_) => true,
        CallFailure::Code(DRIVER_NOT_LOADED) => matches!(stack, Stack::Absent { .. }),
        _ => false,
    }
}

/// The reading of a fact that NVML should have given, and did not.
fn nvml_silence(nvml: &Answer<NvmlReport>, machine: &Machine) -> Reading {
    let optional = machine.facts.is_true("tegra") || matches!(machine.stack, Stack::Absent { .. });
    let lost = nvml.report.gpus.iter().find_map(|gpu| gpu.uuid.clone().err());
    match (&nvml.report.count, &nvml.cut_short, lost) {
        (Some(Err(error)), ..) if optional && is_not_installed(error, &machine.stack) => {
            Reading::NotApplicable(error.to_string())
        }
        (Some(Err(error)), ..) => error.clone().into(),
        (_, Some(why), _) => Reading::Unreadable(why.clone()),
        (.., Some(error)) => error.into(),
        _ => Reading::Unreadable("NVML lists no GPU with this device's UUID".to_owned()),
    }
}

fn partitioning(
    found: &CudaDevice,
    nvml: &Answer<NvmlReport>,
    machine: &Machine,
) -> (DeviceId, Facts) {
    let mut gpus = nvml.report.gpus.iter();
    let gpu = gpus.find(|gpu| gpu.uuid == Ok(found.physical) || gpu.has_instance(found.uuid));
    let mig = found.uuid != found.physical || gpu.is_some_and(|gpu| gpu.has_instance(found.uuid));

    let mut facts = gpu.map(|gpu| gpu.facts.clone()).unwrap_or_default();
    if gpu.is_none() {
        for name in ["gpu.mig", "gpu.virtualization", "gpu.driver_model"] {
            facts.set(Fact::known(name), nvml_silence(nvml, machine));
        }
    }
    if !cfg!(windows) && !machine.facts.is_true("wsl") {
        let reason = "only Windows has driver models".to_owned();
        facts.set(Fact::known("gpu.driver_model"), Reading::NotApplicable(reason));
    }
    let major = found.device.facts.value("gpu.compute_capability_major").and_then(Value::as_int);
    let instance = match facts.get(&Fact::known("gpu.mig")) {
        // With MIG on, CUDA shows only instances.
        _ if mig || gpu.is_some_and(NvmlGpu::is_partitioned) => true.into(),
        // MIG came with Ampere.
        Some(unknown @ Reading::Unreadable(_)) if major.is_none_or(|major| major >= 8) => {
            unknown.clone()
        }
        _ => false.into(),
    };
    facts.set(Fact::known("gpu.mig_instance"), instance);
    (DeviceId { uuid: found.uuid, mig }, facts)
}

fn problems(
    stack: &Stack,
    cuda: &Answer<CudaReport>,
    nvml: &Answer<NvmlReport>,
    egl: Option<&Answer<EglReport>>,
) -> Vec<Problem> {
    let mut problems = Vec::new();
    let mut add = |cause: String, fix: &str| problems.push(Problem { cause, fix: fix.to_owned() });
    if let Some(stub) = &cuda.report.shadowing_stub {
        add(
            format!(
                "libcuda.so is the toolkit's stub at {stub}. Code that tries that name before libcuda.so.1, as cudarc does, gets error 34"
            ),
            "take the toolkit's `stubs` folder off the library path",
        );
    }
    if let Some(Err(error)) = &nvml.report.count
        && !is_not_installed(error, stack)
    {
        add(format!("NVML's facts could not be read: {error}"), error.fix());
    }
    for gpu in &nvml.report.gpus {
        if let Err(error) = &gpu.uuid {
            add(format!("NVML's GPU {} does not answer: {error}", gpu.index), error.fix());
        }
    }
    for why in nvml.cut_short.iter().chain(egl.and_then(|egl| egl.cut_short.as_ref())) {
        add(why.clone(), STUCK_FIX);
    }
    let egl_devices = egl.and_then(|egl| egl.report.devices.as_ref()?.as_ref().ok());
    let not_nvidia =
        |device: &EglDevice| matches!(device, EglDevice::Software | EglDevice::Foreign);
    if egl_devices.is_some_and(|devices| devices.iter().all(not_nvidia)) {
        add(
            "EGL lists no NVIDIA GPU, so tests that need gpu.egl skip".to_owned(),
            "install NVIDIA's EGL driver and its vendor file; a container needs `graphics` in NVIDIA_DRIVER_CAPABILITIES",
        );
    }
    problems
}
