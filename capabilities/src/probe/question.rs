//! What the probe asks of a child process, and how the child reports back.

use std::marker::PhantomData;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::Fact;
use crate::driver::DeviceId;

/// The part of the probe that one child process does.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Question {
    /// CUDA's devices.
    Cuda,
    /// The same, after which the child keeps the GPU open for a moment. `cuInit` takes 13 ms in
    /// place of 100 while another process has it open, so the first worker starts sooner.
    CudaForWorkers,
    /// CUDA's devices, in a child that is started without `CUDA_VISIBLE_DEVICES`.
    UnmaskedCuda,
    /// NVML's devices.
    Nvml,
    /// EGL's devices.
    Egl,
    /// Facts that are read on demand, and could hang or crash.
    Facts(Vec<Fact>),
    /// Whether this device can make a context and run a kernel.
    Trial(DeviceId),
}

/// A message from a child. The type of the report depends on the question.
#[derive(Debug, Serialize, Deserialize)]
pub enum ProbeUpdate {
    /// What the child is about to do, and so what to blame if nothing more comes.
    Doing(String),
    /// The report so far.
    Partial(Box<RawValue>),
    /// The whole report.
    Final(Box<RawValue>),
}

/// Sends a child's updates on a report of type `R`.
pub(super) struct Progress<'a, R>(&'a dyn Fn(ProbeUpdate), PhantomData<R>);

impl<'a, R: Serialize> Progress<'a, R> {
    /// Has `read` make a report, and sends that.
    pub fn report(send: &'a dyn Fn(ProbeUpdate), read: impl FnOnce(&Self) -> R) -> R {
        let report = read(&Self(send, PhantomData));
        send(ProbeUpdate::Final(to_json(&report)));
        report
    }

    pub fn doing(&self, what: impl Into<String>) {
        self.0(ProbeUpdate::Doing(what.into()));
    }

    pub fn save(&self, report: &R) {
        self.0(ProbeUpdate::Partial(to_json(report)));
    }
}

fn to_json(report: &impl Serialize) -> Box<RawValue> {
    serde_json::value::to_raw_value(report).expect("a report is plain data")
}

/// What a child reported.
pub(super) struct Answer<R> {
    pub report: R,
    /// Why the report is incomplete, if it is.
    pub cut_short: Option<String>,
}
