//! The primary contexts that a worker holds, and the checks that it makes between tests.

use serde::{Deserialize, Serialize};

use super::cuda::{self, ContextHandle, Cuda, DeviceHandle, Pool};
use super::{CallFailure, CudaError, DeviceId};

/// The `CUlimit`s that a test can set, in a driver of this CUDA version. An older driver is not
/// asked about a newer limit, since tools that watch it report each refused call.
fn settable_limits(driver: i32) -> impl Iterator<Item = i32> {
    const STACK_SIZE: i32 = 0;
    const PERSISTING_L2_CACHE_SIZE: i32 = 6;
    const CIG_SHMEM_FALLBACK_ENABLED: i32 = 9;
    const PER_BLOCK_MEMORY_SIZE: i32 = 10;
    (STACK_SIZE..=PERSISTING_L2_CACHE_SIZE)
        .chain((driver >= 12_050).then_some(CIG_SHMEM_FALLBACK_ENABLED))
        .chain((driver >= 13_040).then_some(PER_BLOCK_MEMORY_SIZE))
}

/// The primary context of each leased device, retained until this is dropped.
///
/// The methods that visit every device leave the first one's context current on the calling thread.
pub struct Contexts {
    pub(super) cuda: Cuda,
    held: Vec<HeldContext>,
}

struct HeldContext {
    ordinal: usize,
    device: DeviceHandle,
    context: ContextHandle,
    has_pools: bool,
    is_integrated: bool,
}

/// Whatever a test could leave changed in the contexts.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ContextSettings(Vec<DeviceSettings>);

/// A query that this device or driver refuses is `None`, before a test and after it.
#[derive(Debug, Clone, PartialEq, Eq)]
struct DeviceSettings {
    id: Option<u64>,
    flags: u32,
    limits: Vec<Option<usize>>,
    cache_config: Option<i32>,
    pool: Option<Pool>,
    pool_settings: PoolSettings,
    peer_access: bool,
}

/// A memory pool's settings. One that the driver refuses to give is `None`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PoolSettings {
    reuse_policies: [Option<i32>; 3],
    release_threshold: Option<u64>,
}

/// Device memory in bytes, summed over the devices.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Memory {
    /// What no process has taken. It moves in steps of 2 MiB.
    pub free: u64,
    /// All of it.
    pub total: u64,
    /// What this process has allocated from the current pools, exactly.
    pub pool_used: u64,
    /// What those pools have taken from the devices.
    pub pool_reserved: u64,
}

impl Contexts {
    /// Starts CUDA and retains the primary context of each device.
    pub fn open(ids: &[DeviceId]) -> Result<Self, CudaError> {
        let mut contexts = Self { cuda: Cuda::load(cuda::FILE)?, held: Vec::new() };
        let cuda = &contexts.cuda;
        cuda.init()?;
        let devices = cuda.devices()?;
        let uuids = devices.iter().map(|&device| cuda.uuid(device));
        let uuids = uuids.collect::<Result<Vec<_>, _>>()?;
        for id in ids {
            let ordinal = uuids.iter().position(|uuid| *uuid == id.uuid).ok_or_else(|| {
                let answer = "no device with the UUID that the probe found".to_owned();
                CudaError::new("cuDeviceGetUuid", CallFailure::Unexpected(answer))
            })?;
            let device = devices[ordinal];
            let has_pools = cuda.attribute(device, cuda::MEMORY_POOLS_SUPPORTED) == Ok(1);
            let is_integrated = cuda.attribute(device, cuda::INTEGRATED) == Ok(1);
            let context = cuda.retain(device)?;
            contexts.held.push(HeldContext { ordinal, device, context, has_pools, is_integrated });
        }
        Ok(contexts)
    }

    /// CUDA's number, in this process, for the device at `index` in the list given to `open`.
    pub fn ordinal(&self, index: usize) -> usize {
        self.held[index].ordinal
    }

    /// Whether any of the devices shares the host's memory, so that its free memory is the host's.
    pub fn shares_host_memory(&self) -> bool {
        self.held.iter().any(|held| held.is_integrated)
    }

    /// Makes that device's context current on the calling thread.
    pub fn make_current(&self, index: usize) -> Result<(), CudaError> {
        self.cuda.set_current(self.held[index].context)
    }

    /// Waits for all work on every device. A sticky error shows here.
    pub fn synchronize(&self) -> Result<(), CudaError> {
        self.each_active(|_, _| self.cuda.synchronize())
    }

    /// A snapshot to compare with a later one.
    ///
    /// CUDA has no way to ask whether peer access is on, other than turning it off. So this turns it
    /// off, and records whether it was on.
    pub fn settings(&self) -> Result<ContextSettings, CudaError> {
        let cuda = &self.cuda;
        let mut all = Vec::with_capacity(self.held.len());
        self.each_active(|held, flags| {
            let pool = self.pool(held)?;
            let mut peers = self.held.iter().filter(|peer| peer.ordinal != held.ordinal);
            all.push(DeviceSettings {
                id: cuda.context_id(held.context).ok(),
                flags,
                limits: settable_limits(cuda.version().unwrap_or(i32::MAX))
                    .map(|limit| cuda.limit(limit).ok())
                    .collect(),
                cache_config: cuda.cache_config().ok(),
                pool,
                pool_settings: pool.map_or_else(PoolSettings::default, |pool| {
                    let reuse = cuda::POOL_REUSE_POLICIES;
                    PoolSettings {
                        reuse_policies: reuse.map(|policy| cuda.pool_attribute(pool, policy).ok()),
                        release_threshold: cuda
                            .pool_attribute(pool, cuda::POOL_RELEASE_THRESHOLD)
                            .ok(),
                    }
                }),
                peer_access: peers.any(|peer| cuda.disable_peer_access(peer.context).is_ok()),
            });
            Ok(())
        })?;
        Ok(ContextSettings(all))
    }

    /// How much device memory is in use. A device without pools adds nothing to their counts.
    pub fn memory(&self) -> Result<Memory, CudaError> {
        let mut sum = Memory::default();
        self.each_active(|held, _| {
            let (free, total) = self.cuda.memory_info()?;
            sum.free += free as u64;
            sum.total += total as u64;
            if let Some(pool) = self.pool(held)? {
                sum.pool_used += self.cuda.pool_attribute(pool, cuda::POOL_USED)?;
                sum.pool_reserved += self.cuda.pool_attribute(pool, cuda::POOL_RESERVED)?;
            }
            Ok(())
        })?;
        Ok(sum)
    }

    /// Gives the devices back what their current pools hold and do not use.
    pub fn trim_pools(&self) -> Result<(), CudaError> {
        self.each_active(|held, _| self.pool(held)?.map_or(Ok(()), |pool| self.cuda.trim(pool)))
    }

    /// The device's current pool, unless it has none or has no memory to set one up.
    fn pool(&self, held: &HeldContext) -> Result<Option<Pool>, CudaError> {
        match held.has_pools.then(|| self.cuda.current_pool(held.device)).transpose() {
            Err(error) if error.code() == Some(cuda::OUT_OF_MEMORY) => Ok(None),
            pool => pool,
        }
    }

    /// A context that a test has reset is passed over: that is a changed setting, not a fault.
    fn each_active(
        &self,
        mut visit: impl FnMut(&HeldContext, u32) -> Result<(), CudaError>,
    ) -> Result<(), CudaError> {
        for held in self.held.iter().rev() {
            if let Some(flags) = self.cuda.primary_flags(held.device)? {
                self.cuda.set_current(held.context)?;
                visit(held, flags)?;
            }
        }
        Ok(())
    }
}

impl Drop for Contexts {
    fn drop(&mut self) {
        for held in &self.held {
            if let Err(error) = self.cuda.release(held.device) {
                tracing::debug!("{error}");
            }
        }
    }
}

impl ContextSettings {
    /// The first thing that differs from `other`, as in "a context limit". The settings of the
    /// memory pools are left to [`pools`](Self::pools).
    pub fn difference(&self, other: &Self) -> Option<&'static str> {
        if self.0.len() != other.0.len() {
            return Some("the primary context");
        }
        self.0.iter().zip(&other.0).find_map(|(a, b)| {
            let differences = [
                (a.id != b.id, "the primary context"),
                (a.flags != b.flags, "the context's flags"),
                (a.limits != b.limits, "a context limit"),
                (a.cache_config != b.cache_config, "the cache configuration"),
                (a.pool != b.pool, "the current memory pool"),
                (a.peer_access != b.peer_access, "peer access"),
            ];
            differences.into_iter().find_map(|(differs, what)| differs.then_some(what))
        })
    }

    /// The settings of each device's current memory pool.
    pub fn pools(&self) -> Vec<PoolSettings> {
        self.0.iter().map(|device| device.pool_settings).collect()
    }
}
