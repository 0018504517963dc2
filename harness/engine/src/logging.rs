//! `GPUGATE_LOG`. Every process of a run logs to the standard error of the run's owner, since
//! nextest captures or drops its own.

use std::io::{self, Write};

use tracing::Dispatch;
use tracing::dispatcher::{self, DefaultGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

use crate::error::Result;
use crate::sys::Process;
use crate::variable;

fn subscriber(owner: Option<Process>) -> Result<Option<Dispatch>> {
    let filter = variable::read(variable::LOG, |text| {
        // A lone word that is no level would be taken for a target, and log nothing.
        if !text.contains(['=', ',']) {
            text.parse::<tracing::level_filters::LevelFilter>().map_err(|e| e.to_string())?;
        }
        text.parse::<Targets>().map_err(|error| error.to_string())
    })?;
    let writer = move || -> Box<dyn Write> {
        match owner.and_then(Process::stderr) {
            Some(stderr) => Box::new(stderr),
            None => Box::new(io::stderr()),
        }
    };
    let all = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).with_writer(writer);
    Ok(filter.map(|filter| Dispatch::new(all.finish().with(filter))))
}

/// Logs what `GPUGATE_LOG` asks for, on every thread.
pub fn install_for(owner: Option<Process>) -> Result<()> {
    if let Some(dispatch) = subscriber(owner)? {
        // If the program has a subscriber already, that one gets the events.
        dispatcher::set_global_default(dispatch).ok();
    }
    Ok(())
}

/// The same on this thread only, for a process whose bodies may install a subscriber of their own.
pub fn install_on_this_thread(owner: Option<Process>) -> Result<Option<DefaultGuard>> {
    Ok(subscriber(owner)?.map(|dispatch| dispatcher::set_default(&dispatch)))
}
