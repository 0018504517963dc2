//! `GPUGATE_LOG`.

use tracing::Dispatch;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

use crate::{Result, settings, variable};

/// A subscriber that writes to stderr what `GPUGATE_LOG` asks for, if it is set.
pub fn from_env() -> Result<Option<Dispatch>> {
    let filter = settings::read(variable::LOG, |text| {
        // A lone word that is no level would be taken for a target, and log nothing.
        if !text.contains(['=', ',']) {
            text.parse::<tracing::level_filters::LevelFilter>().map_err(|e| e.to_string())?;
        }
        text.parse::<Targets>().map_err(|error| error.to_string())
    })?;
    Ok(filter.map(|filter| {
        let all = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE);
        Dispatch::new(all.with_writer(std::io::stderr).finish().with(filter))
    }))
}

/// Makes that subscriber the process's own. Not for a process that runs bodies, which may want
/// to install theirs.
pub fn install() -> Result<()> {
    if let Some(dispatch) = from_env()? {
        // If the program has a subscriber already, that one gets the events.
        tracing::dispatcher::set_global_default(dispatch).ok();
    }
    Ok(())
}
