//! The child's side of the probe.
//!
//! It answers on the pipe that it was given as its standard input, since drivers and stubs print to
//! the standard output. Each line is a [`Message`].

use std::fs::File;
use std::io::Write;
use std::marker::PhantomData;
use std::thread;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{cuda, egl, nvml, on_demand, system};
use crate::Fact;

pub const FLAG: &str = "--gpugate-probe";

/// How long CUDA's child keeps the GPU open for the first worker.
const LINGER: Duration = Duration::from_millis(400);
/// How long past the deadline a child waits to be killed, before it takes its parent for dead.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
pub enum Request {
    Cuda {
        linger: bool,
    },
    /// The parent starts this one without `CUDA_VISIBLE_DEVICES`.
    UnmaskedCuda,
    Nvml,
    Egl,
    Facts(Vec<Fact>),
}

#[derive(Serialize, Deserialize)]
pub enum Message<R> {
    /// What to blame if nothing more comes.
    Doing(String),
    /// The report so far.
    Partial(R),
    Final(R),
}

/// Tells the parent how a report of type `R` is coming along.
pub struct Progress<'a, R>(&'a File, PhantomData<R>);

impl<R: Serialize> Progress<'_, R> {
    pub fn doing(&self, what: impl Into<String>) {
        self.send(Message::Doing(what.into()));
    }

    pub fn save(&self, report: &R) {
        self.send(Message::Partial(report));
    }

    fn send(&self, message: Message<&R>) {
        let line = serde_json::to_string(&message).expect("a report is plain data") + "\n";
        if { self.0 }.write_all(line.as_bytes()).is_err() {
            system::exit_now(1);
        }
    }
}

fn answer<R: Serialize>(pipe: &File, read: impl FnOnce(&Progress<R>) -> R) -> R {
    let progress = Progress(pipe, PhantomData);
    let report = read(&progress);
    progress.send(Message::Final(&report));
    report
}

/// If this process was started as a child of the probe, does that job and exits. Call it first in
/// `main`.
pub fn serve_if_asked() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_none_or(|flag| flag != FLAG) {
        return;
    }
    let job = arguments.next().and_then(|json| serde_json::from_str(json.to_str()?).ok());
    let (Some((request, limit)), Ok(pipe)) = (job, system::take_stdin()) else {
        eprintln!("error: {FLAG} is for gpugate's own use: run `gpugate probe` instead");
        std::process::exit(2);
    };
    thread::spawn(move || {
        thread::sleep(Duration::saturating_add(limit, GRACE));
        system::exit_now(1);
    });
    match request {
        Request::Cuda { linger } => {
            if answer(&pipe, cuda::read).is_usable() && linger {
                thread::sleep(LINGER);
            }
        }
        Request::UnmaskedCuda => drop(answer(&pipe, cuda::read)),
        Request::Nvml => drop(answer(&pipe, nvml::read)),
        Request::Egl => drop(answer(&pipe, egl::read)),
        Request::Facts(facts) => drop(answer(&pipe, |to| on_demand::read_here(&facts, to))),
    }
    system::exit_now(0);
}
