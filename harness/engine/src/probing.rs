//! The probe's child processes, which are copies of the calling program.

use std::io;
use std::process::{Command, Stdio};
use std::time::Duration;

use gpugate_capabilities::driver::MASK;
use gpugate_capabilities::probe::{
    self, Launcher, NoUpdate, ProbeChild, ProbeUpdate, Prober, Question,
};

use crate::console::Captured;
use crate::protocol::Role;
use crate::supervisor::{Stop, Supervisor};
use crate::sys::{self, Channel, Outputs, Wiring};

/// A prober whose children may each take `limit`. The program must call
/// [`serve_if_asked`](crate::serve_if_asked) first thing.
pub fn prober(limit: Duration) -> Prober {
    prober_for(|_| (), limit)
}

/// Like [`prober`], for what another program sees. `imitate` gives each child that one's surroundings.
pub fn prober_for(imitate: impl Fn(&mut Command) + 'static, limit: Duration) -> Prober {
    Prober { launcher: Box::new(ThisProgram(imitate)), limit }
}

struct ThisProgram<F>(F);

impl<F: Fn(&mut Command)> Launcher for ThisProgram<F> {
    fn launch(&self, question: &Question) -> io::Result<Box<dyn ProbeChild>> {
        let mut command = Command::new(std::env::current_exe()?);
        // Drivers and stubs print, and one stray line would end nextest's listing.
        command.arg(Role::Probe.flag()).stdout(Stdio::null()).stderr(Stdio::null());
        self.0(&mut command);
        match question {
            Question::UnmaskedCuda => command.env_remove(MASK),
            Question::Trial(device) => command.env(MASK, device.mask_entry()),
            _ => &mut command,
        };
        let mut child = Supervisor::spawn(command, Wiring::Channel, Outputs::NotRelayed)?;
        child.send(question, &[]);
        Ok(Box::new(child))
    }
}

impl ProbeChild for Supervisor {
    fn next_update(&mut self, limit: Duration) -> Result<ProbeUpdate, NoUpdate> {
        match self.receive(Some(limit), &mut Captured::default()) {
            Ok(update) => {
                if let ProbeUpdate::Final(_) = update {
                    self.release();
                }
                Ok(update)
            }
            Err(Stop::TimedOut(_) | Stop::Interrupted) => Err(NoUpdate::TimedOut),
            Err(Stop::Ended(status)) => Err(NoUpdate::Crashed(status.to_string())),
            Err(Stop::Lost(error)) => Err(NoUpdate::Crashed(error.to_string())),
        }
    }
}

/// The `main` of a child.
pub(crate) fn serve() -> ! {
    let served = Channel::take().and_then(|channel| {
        let question = channel.receive()?.message()?;
        probe::answer(&question, &|update| {
            channel.send(&update).unwrap_or_else(|_| sys::exit_now(1))
        });
        Ok(())
    });
    if served.is_err() {
        eprintln!("error: {} is for gpugate's own use: run `gpugate probe`", Role::Probe.flag());
        sys::exit_now(2);
    }
    sys::exit_now(0)
}
