//! Primary contexts and their settings. A context's handle is its device's ordinal plus one.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{c_int, c_uint};
use std::fs::File;
use std::io;
use std::sync::atomic::{AtomicI32, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

use gpugate_scenario::{EventKind, Fault, Incident, attribute};

use crate::call::{Out, SCENARIO, STATE, Status, put, suffer};
use crate::cuda::{self, Device, INVALID_VALUE};
use crate::memory::Memory;

const DEVICE_UNAVAILABLE: c_int = 46;
const INVALID_CONTEXT: c_int = 201;
const UNSUPPORTED_LIMIT: c_int = 215;
const PEER_ACCESS_UNSUPPORTED: c_int = 217;
const OPERATING_SYSTEM: c_int = 304;
const PEER_ACCESS_ALREADY_ENABLED: c_int = 704;
const PEER_ACCESS_NOT_ENABLED: c_int = 705;
const CONTEXT_IS_DESTROYED: c_int = 709;
const MPS_SERVER_NOT_READY: c_int = 807;
const MPS_MAX_CLIENTS_REACHED: c_int = 808;

const XID_PAGE_FAULT: u64 = 31;
const XID_OFF_THE_BUS: u64 = 79;

/// `CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH`, which devices from Hopper on refuse.
const SYNC_DEPTH: c_int = 3;

pub struct Context {
    pub device: Device,
    pub memory: Memory,
    id: u64,
    limits: [usize; 11],
    cache_config: c_int,
    peers: BTreeSet<usize>,
}

#[derive(Default)]
struct Primary {
    retained: u32,
    flags: c_uint,
    context: Option<Context>,
}

static PRIMARIES: Mutex<BTreeMap<c_int, Primary>> = Mutex::new(BTreeMap::new());
static STICKY_ERROR: AtomicI32 = AtomicI32::new(0);
static NEXT_ID: AtomicU64 = AtomicU64::new(1);
thread_local!(static CURRENT: Cell<usize> = const { Cell::new(0) });

pub fn os<T>(result: io::Result<T>) -> Status<T> {
    result.map_err(|_| OPERATING_SYSTEM)
}

fn primaries() -> MutexGuard<'static, BTreeMap<c_int, Primary>> {
    PRIMARIES.lock().expect("a panic in the fake aborts")
}

fn healthy() -> Status {
    match STICKY_ERROR.load(Relaxed) {
        0 => Ok(()),
        code => Err(code),
    }
}

fn with_primary<T>(ordinal: c_int, act: impl FnOnce(&mut Primary) -> Status<T>) -> Status<T> {
    // A process that outlives its test finds the state gone.
    for incident in STATE.incidents(cuda::device(ordinal)?.number).unwrap_or_default() {
        match incident {
            Incident::Broken(fault) => suffer(fault)?,
            Incident::SharedFault(code, reached) if reached.contains(&std::process::id()) => {
                return Err(code);
            }
            _ => {}
        }
    }
    act(primaries().entry(ordinal).or_default())
}

pub fn with_handle<T>(handle: usize, act: impl FnOnce(&mut Context) -> Status<T>) -> Status<T> {
    cuda::devices()?;
    let ordinal = handle.checked_sub(1).ok_or(INVALID_CONTEXT)?;
    healthy()?;
    with_primary(ordinal as c_int, |primary| {
        act(primary.context.as_mut().ok_or(CONTEXT_IS_DESTROYED)?)
    })
}

pub fn with_current<T>(act: impl FnOnce(&mut Context) -> Status<T>) -> Status<T> {
    with_handle(CURRENT.get(), act)
}

fn has_mps(device: Device) -> bool {
    device.attribute(attribute::MPS_ENABLED) == Some(1)
}

fn clients_of(device: Device) -> Status<Vec<u32>> {
    let contexts = os(STATE.live_contexts())?;
    Ok(contexts.iter().filter(|it| it.device == device.number).map(|it| it.pid).collect())
}

/// What a kernel's fault does: it spoils this process for good, and under MPS every other client.
pub fn fault(code: c_int) -> Status {
    let device = with_current(|context| Ok(context.device));
    STICKY_ERROR.store(code, Relaxed);
    let Ok(device) = device else { return Ok(()) };
    if has_mps(device) {
        os(STATE.add_incident(device.number, Incident::SharedFault(code, clients_of(device)?)))?;
    }
    os(STATE.add_incident(device.number, Incident::Xid(XID_PAGE_FAULT)))
}

fn admit(device: Device) -> Status<File> {
    let _one_at_a_time = os(STATE.lock_driver())?;
    let clients = clients_of(device)?;
    let (taken, shared_by_mps) = (!clients.is_empty(), has_mps(device));
    let is_recovering = os(STATE.incidents(device.number))?.iter().any(|incident| {
        matches!(incident, Incident::SharedFault(_, reached) if reached.iter().any(|it| clients.contains(it)))
    });
    if is_recovering {
        return Err(MPS_SERVER_NOT_READY);
    }
    if shared_by_mps && clients.len() >= SCENARIO.most_mps_clients {
        return Err(MPS_MAX_CLIENTS_REACHED);
    }
    Memory::find_room_for_context(device)?;
    match device.attribute(attribute::COMPUTE_MODE) {
        Some(attribute::PROHIBITED) => return Err(DEVICE_UNAVAILABLE),
        Some(attribute::EXCLUSIVE_PROCESS) if taken && !shared_by_mps => {
            return Err(DEVICE_UNAVAILABLE);
        }
        _ => {}
    }
    std::thread::sleep(SCENARIO.context_delay);
    os(STATE.hold_context(device.number))
}

fn create(device: Device) -> Status<Context> {
    let memory = Memory::new(admit(device)?)?;
    os(STATE.log(EventKind::ContextCreate, Some(device.number)))?;
    Ok(Context {
        device,
        memory,
        id: NEXT_ID.fetch_add(1, Relaxed),
        limits: [1024, 1 << 20, 8 << 20, 2, 2048, 64, 0, 0, 0, 1, 0],
        cache_config: 0,
        peers: BTreeSet::new(),
    })
}

fn destroy(primary: &mut Primary) -> Status {
    let Some(context) = primary.context.take() else { return Ok(()) };
    os(STATE.log(EventKind::ContextRelease, Some(context.device.number)))
}

fn limit(context: &mut Context, limit: c_int) -> Status<&mut usize> {
    let major = context.device.attribute(attribute::COMPUTE_CAPABILITY_MAJOR);
    if limit == SYNC_DEPTH && major >= Some(9) {
        return Err(UNSUPPORTED_LIMIT);
    }
    context.limits.get_mut(limit as usize).ok_or(INVALID_VALUE)
}

exports! {
    fn fakeLaunchFault(code: c_int) {
        fault(code)
    }

    fn fakeLoseDevice(code: c_int) {
        let device = with_current(|context| Ok(context.device.number))?;
        os(STATE.add_incident(device, Incident::Xid(XID_OFF_THE_BUS)))?;
        os(STATE.add_incident(device, Incident::Broken(Fault::Error(code))))
    }

    fn fakeHangDriver() {
        let hang = |device| os(STATE.add_incident(device, Incident::Broken(Fault::Hang)));
        (0..cuda::unmasked().len()).try_for_each(hang)
    }

    fn cuDevicePrimaryCtxRetain(handle: Out<usize>, ordinal: c_int) {
        healthy()?;
        with_primary(ordinal, |primary| {
            if primary.context.is_none() {
                primary.context = Some(create(cuda::device(ordinal)?)?);
            }
            primary.retained += 1;
            put(handle, ordinal as usize + 1)
        })
    }

    fn cuDevicePrimaryCtxRelease_v2(ordinal: c_int) {
        with_primary(ordinal, |primary| {
            primary.retained = primary.retained.checked_sub(1).ok_or(INVALID_CONTEXT)?;
            if primary.retained == 0 { destroy(primary) } else { Ok(()) }
        })
    }

    fn cuDevicePrimaryCtxReset_v2(ordinal: c_int) {
        with_primary(ordinal, destroy)
    }

    fn cuDevicePrimaryCtxSetFlags_v2(ordinal: c_int, flags: c_uint) {
        with_primary(ordinal, |primary| {
            primary.flags = flags;
            Ok(())
        })
    }

    fn cuDevicePrimaryCtxGetState(ordinal: c_int, flags: Out<c_uint>, active: Out<c_int>) {
        with_primary(ordinal, |primary| {
            put(flags, primary.flags)?;
            put(active, primary.context.is_some().into())
        })
    }

    fn cuCtxSetCurrent(handle: usize) {
        if handle > cuda::devices()?.len() {
            return Err(INVALID_CONTEXT);
        }
        CURRENT.set(handle);
        Ok(())
    }

    fn cuCtxGetCurrent(handle: Out<usize>) {
        cuda::devices()?;
        put(handle, CURRENT.get())
    }

    fn cuCtxGetDevice(ordinal: Out<c_int>) {
        with_current(|_| put(ordinal, CURRENT.get() as c_int - 1))
    }

    fn cuCtxGetId(handle: usize, id: Out<u64>) {
        with_handle(if handle == 0 { CURRENT.get() } else { handle }, |context| put(id, context.id))
    }

    fn cuCtxSynchronize() {
        with_current(|_| Ok(()))
    }

    fn cuCtxGetLimit(value: Out<usize>, which: c_int) {
        with_current(|context| put(value, *limit(context, which)?))
    }

    fn cuCtxSetLimit(which: c_int, value: usize) {
        with_current(|context| limit(context, which).map(|limit| *limit = value))
    }

    fn cuCtxGetCacheConfig(config: Out<c_int>) {
        with_current(|context| put(config, context.cache_config))
    }

    fn cuCtxSetCacheConfig(config: c_int) {
        with_current(|context| {
            context.cache_config = config;
            Ok(())
        })
    }

    fn cuCtxEnablePeerAccess(peer: usize, _flags: c_uint) {
        with_handle(peer, |_| Ok(()))?;
        if !SCENARIO.peer_access || peer == CURRENT.get() {
            return Err(PEER_ACCESS_UNSUPPORTED);
        }
        with_current(|context| {
            context.peers.insert(peer).then_some(()).ok_or(PEER_ACCESS_ALREADY_ENABLED)
        })
    }

    fn cuCtxDisablePeerAccess(peer: usize) {
        with_current(|context| {
            context.peers.remove(&peer).then_some(()).ok_or(PEER_ACCESS_NOT_ENABLED)
        })
    }
}
