//! A worker: a process of the test binary that holds contexts and runs one test at a time.

mod hygiene;
pub(crate) mod process_state;
#[cfg_attr(not(target_os = "linux"), path = "threads_unseen.rs")]
mod threads;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use gpugate_capabilities::driver::DeviceId;
use gpugate_engine::Lease;
use gpugate_engine::sys::Control;
use gpugate_rules::Attempt;
use serde::{Deserialize, Serialize};

use crate::body::{Stage, Task};
use crate::message;
use crate::suite::{Stamp, World};
use crate::variables::Variables;
use hygiene::Hygiene;
use process_state::Installed;

/// The first argument of a worker. An argument, unlike a variable, is not passed on to children.
pub(crate) const FLAG: &str = "--gpugate-worker";

/// With this many processors, a worker that has a GPU may keep one busy between tests.
const SPARE_PROCESSORS: usize = 8;

/// The first message to a worker, which answers with a `Result<(), String>`. Each later one is a
/// [`Task`], answered by a [`Reply`], or `None` to end the worker.
#[derive(Serialize, Deserialize)]
pub(crate) struct Setup {
    pub stamp: Stamp,
    /// Whether it may serve more than one test. If not, it makes none of the checks between tests,
    /// some of which the driver refuses and compute-sanitizer would then report.
    pub is_warm: bool,
    /// The lease on the devices, which must last until their contexts have gone.
    pub lease: Option<PathBuf>,
    pub devices: Vec<(usize, DeviceId)>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Reply {
    pub attempt: Attempt,
    /// What the test left behind, if the worker must not serve another.
    pub left_behind: Option<String>,
    /// How much less device memory is free than when the worker started.
    pub memory_gone: u64,
}

pub(crate) fn main() -> ExitCode {
    let served = Control::take().and_then(|mut control| serve(&mut control));
    Control::kill_children();
    if served.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn serve(control: &mut Control) -> io::Result<()> {
    let (setup, variables): (Setup, _) = Variables::read(&control.receive()?)?;
    // Never dropped, since exit handlers may still read the environment.
    let installed: &mut Installed = Box::leak(Box::default());
    // Before the driver starts its threads, as adding a variable may move the whole environment.
    installed.replace(variables);
    let world = Box::leak(Box::new(World::from_json(control.receive()?)));
    // Never closed: the system closes it at exit, after the driver's own files.
    std::mem::forget(
        setup.lease.as_deref().map(Lease::hold).transpose().map_err(io::Error::other)?,
    );
    let opened = setup.stamp.check_own().and_then(|()| Stage::open(world, &setup.devices));
    let mut hygiene = opened.clone().ok().filter(|_| setup.is_warm).map(Hygiene::new);
    control.send(&message::write(&opened.as_ref().map(drop), &[]))?;
    let Ok(stage) = opened else { return Ok(()) };
    let lingers = setup.is_warm
        && stage.contexts.is_some()
        && std::thread::available_parallelism().is_ok_and(|count| count.get() >= SPARE_PROCESSORS);

    while let (Some(task), variables) = Variables::read::<Option<Task>>(&control.receive()?)? {
        control.set_busy(true);
        if installed.replace(variables) {
            hygiene.iter_mut().for_each(Hygiene::accept_environment);
        }
        let attempt = stage.execute(&task);
        process_state::flush_output();
        let (left_behind, memory_gone) =
            match hygiene.as_ref().map_or(Ok(0), |hygiene| hygiene.inspect(&attempt)) {
                Ok(memory_gone) => (None, memory_gone),
                Err(what) => (Some(what), 0),
            };
        control.set_busy(left_behind.is_some());
        control.send(&message::write(&Reply { attempt, left_behind, memory_gone }, &[]))?;
        if lingers {
            control.linger();
        }
    }
    Ok(())
}
