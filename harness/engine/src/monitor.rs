//! Samples who holds a device's memory, and collects its Xid errors.
//!
//! Each device gets a thread, and only that thread calls NVML, so a driver that hangs holds no test
//! up for long.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, SystemTime};

use gpugate_capabilities::driver::{DeviceGauge, DeviceId, ProcessMemory};

use crate::sys;

const SAMPLE_EVERY: Duration = Duration::from_millis(4);
/// How long anyone waits for a sample. NVML takes a while to start on a machine with many GPUs.
const PATIENCE: Duration = Duration::from_secs(2);

/// Watches one device.
#[derive(Debug, Default)]
pub(crate) struct Monitor {
    samples: Mutex<Samples>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct Samples {
    /// How many full samples have been asked for, and how many of those requests are answered.
    asked: u64,
    answered: u64,
    /// Set if NVML cannot be used, and while it is overdue.
    is_silent: bool,
    latest: Option<Occupancy>,
    knows_our_ids: bool,
    /// By process id.
    metered: HashMap<u32, Held>,
    xids: Vec<(SystemTime, u64)>,
}

/// Who held a device's memory at one moment.
#[derive(Debug, Clone)]
pub(crate) struct Occupancy {
    pub free: Option<u64>,
    pub holders: Vec<Holder>,
    /// Whether NVML has ever listed a metered process. In a container it may give the host's ids.
    pub knows_our_ids: bool,
}

/// A process on a device.
#[derive(Debug, Clone)]
pub(crate) struct Holder {
    /// Its id, and then those of its ancestors.
    pub lineage: Vec<u32>,
    pub bytes: u64,
}

/// What a metered process and its descendants have held.
#[derive(Debug, Default)]
struct Held {
    latest: Option<u64>,
    /// What they hold between tests.
    resting: u64,
    peak: Option<u64>,
}

/// By the devices' keys.
fn monitors() -> MutexGuard<'static, BTreeMap<String, Arc<Monitor>>> {
    static MONITORS: Mutex<BTreeMap<String, Arc<Monitor>>> = Mutex::new(BTreeMap::new());
    MONITORS.lock().expect("no holder panics")
}

impl Monitor {
    /// This process's monitor of the device, which the first call starts.
    pub fn of(key: &str, id: DeviceId) -> Arc<Self> {
        let mut monitors = monitors();
        if !monitors.contains_key(key) {
            let monitor = Arc::<Self>::default();
            monitors.insert(key.to_owned(), monitor.clone());
            std::thread::spawn(move || match DeviceGauge::open(id) {
                Ok(gauge) => monitor.keep_sampling(gauge),
                Err(error) => {
                    tracing::debug!("a device cannot be watched: {error}");
                    monitor.samples().is_silent = true;
                    monitor.changed.notify_all();
                }
            });
        }
        monitors[key].clone()
    }

    fn samples(&self) -> MutexGuard<'_, Samples> {
        self.samples.lock().expect("no holder panics")
    }

    fn keep_sampling(&self, mut gauge: DeviceGauge) {
        gauge.watch_xids();
        let mut holders: Vec<Holder> = Vec::new();
        loop {
            let is_idle = |it: &mut Samples| it.asked == it.answered;
            let waited = self.changed.wait_timeout_while(self.samples(), SAMPLE_EVERY, is_idle);
            let samples = waited.expect("no holder panics").0;
            let samples =
                self.changed.wait_while(samples, |it| is_idle(it) && it.metered.is_empty());
            let (asked, answered) = samples.map(|it| (it.asked, it.answered)).expect("no panic");

            let holder = |process: &ProcessMemory| {
                let known = holders.iter().find(|it| it.lineage[0] == process.pid);
                let lineage =
                    known.map_or_else(|| sys::lineage(process.pid), |it| it.lineage.clone());
                Holder { lineage, bytes: process.bytes }
            };
            holders = gauge.processes().iter().map(holder).collect();
            let full = (asked > answered).then(|| (gauge.free_memory(), gauge.take_xids()));

            let mut samples = self.samples();
            for (pid, held) in &mut samples.metered {
                let own = holders.iter().filter(|it| it.lineage.contains(pid));
                held.latest = own.map(|it| it.bytes).reduce(|sum, bytes| sum + bytes);
                held.resting = held.resting.min(held.latest.unwrap_or(u64::MAX));
                held.peak = held.peak.max(held.latest);
            }
            samples.knows_our_ids |= samples.metered.values().any(|held| held.latest.is_some());
            if let Some((free, xids)) = full {
                let (holders, knows_our_ids) = (holders.clone(), samples.knows_our_ids);
                samples.xids.extend(xids.into_iter().map(|xid| (SystemTime::now(), xid)));
                samples.latest = Some(Occupancy { free, holders, knows_our_ids });
                (samples.answered, samples.is_silent) = (asked, false);
                self.changed.notify_all();
            }
        }
    }

    /// Waits for a sample that is taken after this call began, unless NVML gives none.
    fn sample(&self) -> Option<MutexGuard<'_, Samples>> {
        let mut samples = self.samples();
        samples.asked += 1;
        let asked = samples.asked;
        self.changed.notify_all();
        let is_pending = |it: &mut Samples| it.answered < asked && !it.is_silent;
        let waited = self.changed.wait_timeout_while(samples, PATIENCE, is_pending);
        let mut samples = waited.expect("no holder panics").0;
        samples.is_silent = samples.answered < asked;
        (!samples.is_silent).then_some(samples)
    }

    /// Who holds the device's memory now.
    pub fn occupancy(&self) -> Option<Occupancy> {
        self.sample()?.latest.clone()
    }

    /// The Xid errors that have come to light since `time`.
    pub fn xids_since(&self, time: SystemTime) -> Vec<u64> {
        let samples = self.sample();
        let all = samples.iter().flat_map(|samples| &samples.xids);
        all.filter(|(seen, _)| *seen >= time).map(|(_, xid)| *xid).collect()
    }
}

/// Measures the memory of a process and its descendants, on those of its devices that have a monitor.
#[derive(Debug)]
pub(crate) struct Meter {
    pid: u32,
    monitors: Vec<Arc<Monitor>>,
}

impl Meter {
    pub fn start<'a>(pid: u32, devices: impl Iterator<Item = &'a str>) -> Self {
        let monitors = Vec::from_iter(devices.filter_map(|key| monitors().get(key).cloned()));
        for monitor in &monitors {
            monitor.samples().metered.insert(pid, Held::default());
            monitor.changed.notify_all();
        }
        Self { pid, monitors }
    }

    /// Measures peaks from what the process holds now, and returns the most of that on one device.
    pub fn settle(&self) -> Option<u64> {
        let settle = |monitor: &Arc<Monitor>| {
            let mut samples = monitor.sample()?;
            let held = samples.metered.get_mut(&self.pid)?;
            (held.resting, held.peak) = (held.latest?, None);
            held.latest
        };
        self.monitors.iter().filter_map(settle).max()
    }

    /// The most that it has added on one device since the last call, if any sample shows it.
    pub fn take_peak(&self) -> Option<u64> {
        let take = |monitor: &Arc<Monitor>| {
            let mut samples = monitor.samples();
            let held = samples.metered.get_mut(&self.pid)?;
            Some(held.peak.take()? - held.resting)
        };
        self.monitors.iter().filter_map(take).max()
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        for monitor in &self.monitors {
            monitor.samples().metered.remove(&self.pid);
        }
    }
}
