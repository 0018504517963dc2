//! A worker's loop.

use std::io;
use std::process::ExitCode;
use std::sync::{Mutex, OnceLock};

use gpugate_engine::Lease;
use gpugate_engine::protocol::{FromWorker, Reuse, StartFailure, ToWorker, WorkerSetup};
use gpugate_engine::sys::Channel;

use super::hygiene::Hygiene;
use crate::device::LazyMachine;
use crate::leased::LeasedDevices;
use crate::process_state::TestVariables;
use crate::{body, process_state};

/// It lasts until the very end of the process, which is reported on it.
static CHANNEL: OnceLock<(Channel, u32)> = OnceLock::new();

pub(crate) fn main() -> ExitCode {
    let taken =
        Channel::take().map(|channel| &CHANNEL.get_or_init(|| (channel, std::process::id())).0);
    let served = taken.and_then(serve);
    Channel::kill_children();
    if served.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Tells the pool that every exit handler has run, if this process is a worker and not a fork of one.
/// Where nothing calls this, the pool waits for the whole exit.
#[cfg(all(target_os = "linux", target_env = "gnu", not(miri)))]
pub(crate) fn report_exit() {
    if let Some((channel, _)) = CHANNEL.get().filter(|(_, pid)| *pid == std::process::id()) {
        channel.send(&FromWorker::Exiting).ok();
    }
}

fn serve(channel: &'static Channel) -> io::Result<()> {
    let frame = channel.receive()?;
    let setup: WorkerSetup = frame.message()?;
    let machine = LazyMachine::leak(frame.attachment);
    // Never closed: the system closes it at exit, after the driver's own files.
    std::mem::forget(
        setup.lease.as_deref().map(Lease::hold).transpose().map_err(io::Error::other)?,
    );
    let opened = setup.stamp.check_own().map_err(StartFailure::Other).and_then(|()| {
        LeasedDevices::open(machine, &setup.devices, setup.activity).map_err(StartFailure::Context)
    });
    let leased = match opened {
        Ok(leased) => leased,
        Err(why) => return channel.send(&FromWorker::Unable(why)),
    };
    if setup.reuse == Reuse::Warm {
        process_state::keep_freed_memory();
    }
    let hygiene = (setup.reuse == Reuse::Warm).then(|| Hygiene::new(leased, setup.keep_env));
    channel.send(&FromWorker::Ready)?;
    match setup.reuse {
        Reuse::Concurrent => serve_all_at_once(channel, leased),
        Reuse::Warm | Reuse::Never => serve_in_turn(channel, leased, hygiene),
    }
}

fn serve_in_turn(
    channel: &Channel,
    leased: &'static LeasedDevices,
    mut hygiene: Option<Hygiene>,
) -> io::Result<()> {
    let mut variables = TestVariables::default();
    loop {
        let frame = channel.receive()?;
        let ToWorker::Run(task) = frame.message()? else { return Ok(()) };
        channel.set_busy(true);
        if variables.replace(frame.attachment) {
            hygiene.iter_mut().for_each(Hygiene::accept_environment);
        }
        let mut report = body::execute(&task, leased);
        process_state::flush_output();
        match hygiene.as_mut().map(|hygiene| hygiene.inspect(&task, &report.attempt)) {
            Some(Ok(acquired)) => report.acquired = acquired,
            Some(Err(leftover)) => report.leftover = Some(leftover),
            None => {}
        }
        channel.set_busy(report.leftover.is_some());
        channel.send(&FromWorker::Finished(task.function, report))?;
    }
}

/// Starts a thread for each task as it comes, as libtest would.
fn serve_all_at_once(channel: &'static Channel, leased: &'static LeasedDevices) -> io::Result<()> {
    static SENDING: Mutex<()> = Mutex::new(());
    channel.set_busy(true);
    leased.lend_to_all();
    while let ToWorker::Run(task) = channel.receive()?.message()? {
        let (function, thread) =
            (task.function, std::thread::Builder::new().name(task.name.clone()));
        let body = thread.spawn(move || body::execute_beside_others(&task, leased))?;
        // A body is over only when its thread's own variables have been dropped too.
        std::thread::Builder::new().spawn(move || {
            let report = body.join().unwrap_or_default();
            process_state::flush_output();
            let _one_at_a_time = SENDING.lock();
            channel.send(&FromWorker::Finished(function, report))
        })?;
    }
    Ok(())
}
