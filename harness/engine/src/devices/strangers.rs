//! The memory that other programs hold on a device.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use gpugate_capabilities::Size;

use crate::lease::Ledger;
use crate::lease::queue::DeviceKey;
use crate::monitor::Holder;
use crate::planning::SuiteDevice;
use crate::run::runtime_folder;
use crate::sys;

/// How long one look serves, so that short tests do not each pay for one.
const FRESH_FOR: Duration = Duration::from_millis(250);

/// The processes on a device that have no lease from any of this user's runs.
#[derive(Debug, Clone, Default)]
pub(crate) struct Strangers {
    /// What they hold together. NVML may not list them all.
    pub bytes: u64,
    listed: Vec<Holder>,
}

impl Strangers {
    /// Those on `device`. There are none where NVML cannot tell.
    pub fn on(device: &SuiteDevice) -> Self {
        static SEEN: Mutex<BTreeMap<DeviceKey, (Instant, Strangers)>> = Mutex::new(BTreeMap::new());
        let (mut seen, key) = (SEEN.lock().expect("no holder panics"), &device.slots.device);
        if seen.get(key).is_none_or(|(when, _)| when.elapsed() > FRESH_FOR) {
            let strangers = Self::look(device).unwrap_or_default();
            seen.insert(key.clone(), (Instant::now(), strangers));
        }
        seen[key].1.clone()
    }

    fn look(device: &SuiteDevice) -> Option<Self> {
        let (monitor, ledger) = (device.monitor()?, Ledger::in_folder(&runtime_folder().ok()?));
        // Workers come and go while the sample is taken.
        let mut users = ledger.users(&device.slots.device).ok()?;
        let occupancy = monitor.occupancy()?;
        users.extend(ledger.users(&device.slots.device).ok()?);
        let is_ours = |it: &Holder| {
            it.lineage[0] == std::process::id()
                || users.iter().any(|user| it.lineage.contains(&user.pid))
        };
        let (ours, listed): (Vec<_>, Vec<_>) = occupancy.holders.into_iter().partition(is_ours);
        // Ours may be among those listed, under other ids.
        if ours.is_empty() && !users.is_empty() && !occupancy.knows_our_ids {
            return None;
        }
        let open_to_us = occupancy.free? + ours.iter().map(|it| it.bytes).sum::<u64>();
        Some(Self { bytes: device.slots.memory.saturating_sub(open_to_us), listed })
    }

    /// Who holds how much of `device`, in words.
    pub fn describe(&self, device: &SuiteDevice) -> String {
        let mut listed = Vec::from_iter(&self.listed);
        listed.sort_by_key(|holder| std::cmp::Reverse(holder.bytes));
        let name = |holder: &&Holder| {
            let pid = holder.lineage[0];
            let program = sys::program_name(pid).map(|name| format!(" ({name})"));
            format!("process {pid}{} holds {}", program.unwrap_or_default(), Size(holder.bytes))
        };
        let who = match Vec::from_iter(listed.iter().take(5).map(name)).join(", ") {
            names if names.is_empty() => "NVML does not say which".to_owned(),
            names => names,
        };
        let (held, all) = (Size(self.bytes), Size(device.slots.memory));
        format!("other programs hold {held} of the {all} of {}: {who}", device.label)
    }
}
