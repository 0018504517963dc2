//! A worker's loop.

use std::io;
use std::process::ExitCode;
use std::time::Duration;

use gpugate_engine::Lease;
use gpugate_engine::protocol::{FromWorker, Reuse, ToWorker, WorkerSetup};
use gpugate_engine::sys::Channel;

use super::hygiene::Hygiene;
use crate::device::LazyMachine;
use crate::leased::LeasedDevices;
use crate::process_state::TestVariables;
use crate::{body, process_state};

/// With this many processors, a worker that has a GPU may keep one busy between tests.
const SPARE_PROCESSORS: usize = 8;
/// A little more than a pool takes to answer with the next test. A thread that sleeps may wake on
/// another processor, with cold caches.
const STAY_AWAKE: Duration = Duration::from_micros(300);

pub(crate) fn main() -> ExitCode {
    let served = Channel::take().and_then(|channel| serve(&channel));
    Channel::kill_children();
    if served.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn serve(channel: &Channel) -> io::Result<()> {
    let frame = channel.receive(Duration::ZERO)?;
    let setup: WorkerSetup = frame.message()?;
    let machine = LazyMachine::leak(frame.attachment);
    // Never closed: the system closes it at exit, after the driver's own files.
    std::mem::forget(
        setup.lease.as_deref().map(Lease::hold).transpose().map_err(io::Error::other)?,
    );
    let opened =
        setup.stamp.check_own().and_then(|()| LeasedDevices::open(machine, &setup.devices));
    let leased = match opened {
        Ok(leased) => leased,
        Err(why) => return channel.send(&FromWorker::Unable(why)),
    };
    let mut hygiene = (setup.reuse == Reuse::Warm).then(|| Hygiene::new(leased));
    channel.send(&FromWorker::Ready)?;

    let stays_awake = hygiene.is_some()
        && leased.contexts.is_some()
        && std::thread::available_parallelism().is_ok_and(|count| count.get() >= SPARE_PROCESSORS);
    let mut variables = TestVariables::default();
    loop {
        let frame = channel.receive(if stays_awake { STAY_AWAKE } else { Duration::ZERO })?;
        let ToWorker::Run(task) = frame.message()? else { return Ok(()) };
        channel.set_busy(true);
        if variables.replace(frame.attachment) {
            hygiene.iter_mut().for_each(Hygiene::accept_environment);
        }
        let mut report = body::execute(&task, leased);
        process_state::flush_output();
        match hygiene.as_ref().map_or(Ok(0), |hygiene| hygiene.inspect(&report.attempt)) {
            Ok(memory_gone) => report.memory_gone = memory_gone,
            Err(what) => report.left_behind = Some(what),
        }
        channel.set_busy(report.left_behind.is_some());
        channel.send(&FromWorker::Finished(report))?;
    }
}
