//! Device memory and the default pool, as counters: no address is backed by anything. A pool's
//! handle is that of its device's context.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::fs::File;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use gpugate_scenario::attribute;

use crate::call::{Out, SCENARIO, STATE, Status, put};
use crate::context::{Context, os, with_current, with_handle};
use crate::cuda::{self, Device, INVALID_VALUE, NOT_SUPPORTED};
use crate::cupti;

const OUT_OF_MEMORY: c_int = 2;

const CONTEXT_BYTES: u64 = 526 << 20;
const PAGE: u64 = 2 << 20;
const POOL_CHUNK: u64 = 32 << 20;

const RELEASE_THRESHOLD: c_int = 4;
const RESERVED_MEM_CURRENT: c_int = 5;
const USED_MEM_CURRENT: c_int = 7;

static NEXT_ADDRESS: AtomicU64 = AtomicU64::new(0x7f00_0000_0000);

pub struct Memory {
    /// Tells other processes what this context takes.
    ledger: File,
    plain: BTreeMap<u64, u64>,
    pooled: BTreeMap<u64, u64>,
    reserved: u64,
    /// The pool's three reuse policies, which are attributes 1 to 3.
    reuse: [c_int; 3],
    release_threshold: u64,
}

impl Memory {
    pub fn new(ledger: File) -> Status<Self> {
        let (plain, pooled) = Default::default();
        let memory =
            Self { ledger, plain, pooled, reserved: 0, reuse: [1; 3], release_threshold: 0 };
        memory.publish()?;
        Ok(memory)
    }

    pub fn find_room_for_context(device: Device) -> Status {
        (free_bytes(device)? >= CONTEXT_BYTES).then_some(()).ok_or(OUT_OF_MEMORY)
    }

    fn publish(&self) -> Status {
        let plain = self.plain.values().sum::<u64>().next_multiple_of(PAGE);
        os(self.ledger.set_len((CONTEXT_BYTES + plain + self.reserved) >> 20))
    }

    fn pool_used(&self) -> u64 {
        self.pooled.values().sum()
    }

    fn trim(&mut self, keep: u64) -> Status {
        self.reserved = self.pool_used().max(keep.min(self.reserved)).next_multiple_of(POOL_CHUNK);
        self.publish()
    }

    fn free(&mut self, address: u64) -> Status {
        self.plain
            .remove(&address)
            .or_else(|| self.pooled.remove(&address))
            .ok_or(INVALID_VALUE)?;
        cupti::report(&[address as usize]);
        self.trim(self.release_threshold)
    }
}

fn free_bytes(device: Device) -> Status<u64> {
    let contexts = os(STATE.live_contexts())?;
    let here = contexts.iter().filter(|context| context.device == device.number);
    let cached = if SCENARIO.counts_cached_files { cached_files() } else { 0 };
    Ok(device.memory().saturating_sub(cached + here.map(|context| context.bytes).sum::<u64>()))
}

/// The memory in which the real host caches files.
fn cached_files() -> u64 {
    let text = std::fs::read_to_string("/proc/meminfo").expect("this is Linux");
    let mut words = text.split_whitespace().skip_while(|word| *word != "Cached:");
    words.nth(1).and_then(|size| size.parse::<u64>().ok()).expect("it gives the cache") << 10
}

fn new_address(context: &Context, bytes: usize) -> Status<u64> {
    match bytes as u64 {
        0 => Err(INVALID_VALUE),
        bytes if bytes > free_bytes(context.device)? => Err(OUT_OF_MEMORY),
        bytes => {
            let address = NEXT_ADDRESS.fetch_add(bytes.next_multiple_of(512), Relaxed);
            cupti::report(&[(&raw const address) as usize, bytes as usize]);
            Ok(address)
        }
    }
}

fn has_pools(device: Device) -> Status {
    let supported = device.attribute(attribute::MEMORY_POOLS_SUPPORTED) == Some(1);
    supported.then_some(()).ok_or(NOT_SUPPORTED)
}

fn default_pool(pool: Out<usize>, ordinal: c_int) -> Status {
    has_pools(cuda::device(ordinal)?)?;
    put(pool, ordinal as usize + 1)
}

exports! {
    fn cuMemGetInfo_v2(free: Out<usize>, total: Out<usize>) {
        with_current(|context| {
            put(free, free_bytes(context.device)? as usize)?;
            put(total, context.device.memory() as usize)
        })
    }

    fn cuMemAlloc_v2(address: Out<u64>, bytes: usize) {
        // Two processes must not both be given the last of the memory.
        let _one_at_a_time = (bytes >= 1 << 30).then(|| STATE.lock_driver());
        with_current(|context| {
            let address = *address.write(new_address(context, bytes)?);
            context.memory.plain.insert(address, bytes as u64);
            context.memory.publish()
        })
    }

    fn cuMemAllocAsync(address: Out<u64>, bytes: usize, _stream: usize) {
        with_current(|context| {
            has_pools(context.device)?;
            let address = *address.write(new_address(context, bytes)?);
            context.memory.pooled.insert(address, bytes as u64);
            context.memory.trim(u64::MAX)
        })
    }

    fn cuMemFree_v2(address: u64) {
        with_current(|context| context.memory.free(address))
    }

    fn cuMemFreeAsync(address: u64, _stream: usize) {
        with_current(|context| context.memory.free(address))
    }

    fn cuDeviceGetDefaultMemPool(pool: Out<usize>, ordinal: c_int) {
        default_pool(pool, ordinal)
    }

    fn cuDeviceGetMemPool(pool: Out<usize>, ordinal: c_int) {
        default_pool(pool, ordinal)
    }

    fn cuMemPoolTrimTo(pool: usize, keep: usize) {
        with_handle(pool, |context| context.memory.trim(keep as u64))
    }

    fn cuMemPoolGetAttribute(pool: usize, which: c_int, value: *mut c_void) {
        with_handle(pool, |Context { memory, .. }| {
            // SAFETY: `cuda.h` has the caller pass an int for attributes 1 to 3, and 64 bits for
            // the others.
            unsafe {
                match which {
                    1..=3 => value.cast::<c_int>().write(memory.reuse[which as usize - 1]),
                    RELEASE_THRESHOLD => value.cast::<u64>().write(memory.release_threshold),
                    RESERVED_MEM_CURRENT => value.cast::<u64>().write(memory.reserved),
                    USED_MEM_CURRENT => value.cast::<u64>().write(memory.pool_used()),
                    _ => return Err(INVALID_VALUE),
                }
            }
            Ok(())
        })
    }

    fn cuMemPoolSetAttribute(pool: usize, which: c_int, value: *const c_void) {
        with_handle(pool, |Context { memory, .. }| {
            // SAFETY: as for `cuMemPoolGetAttribute`.
            unsafe {
                match which {
                    1..=3 => memory.reuse[which as usize - 1] = value.cast::<c_int>().read(),
                    RELEASE_THRESHOLD => memory.release_threshold = value.cast::<u64>().read(),
                    _ => return Err(INVALID_VALUE),
                }
            }
            Ok(())
        })
    }
}
