//! A kernel that holds a stream until the host lets it go.
#![allow(unsafe_code)]

use std::any::Any;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use cudarc::driver::sys::{self, CUdeviceptr, CUresult};
use cudarc::driver::{CudaFunction, CudaStream, LaunchConfig, PushKernelArg};

use crate::Cuda;

/// Under the two seconds after which a display driver resets a GPU that it cannot preempt.
const LIMIT: Duration = Duration::from_millis(1900);
/// A kernel may queue behind other processes' work before its own limit starts.
const START_LIMIT: Duration = Duration::from_secs(20);

const QUEUED: u32 = 0;
const WAITING: u32 = 1;
const RELEASED: u32 = 2;
const EXPIRED: u32 = 3;

/// The layout that `kernels/latch.ptx` expects.
#[repr(C)]
struct Mailbox {
    state: AtomicU32,
    key: AtomicU32,
    answer: AtomicU32,
}

/// The latch kernel and its mailbox.
///
/// While it holds a stream, any call that waits for the whole device waits for the latch to
/// expire. Loading or dropping a module and freeing pinned or managed memory are such calls, on
/// any thread. So set everything up first.
pub struct Latch {
    stream: Arc<CudaStream>,
    kernel: CudaFunction,
    mailbox: *const Mailbox,
    address: CUdeviceptr,
    _memory: Box<dyn Any>,
}

/// A running latch kernel. Dropping it lets the kernel go, as when an assertion fails.
pub struct Held<'a>(&'a Latch);

/// How a latch kernel ended.
#[derive(Debug, PartialEq, Eq)]
pub enum Opened {
    /// It saw the host's key.
    Released {
        /// The complement of the key that it saw.
        answer: u32,
    },
    /// It ran out of time.
    Expired,
}

impl Latch {
    /// A latch for `cuda`'s stream, with its mailbox in pinned host memory.
    pub fn pinned(cuda: &Cuda) -> Result<Self> {
        let mut memory = cuda.pinned(&[0; 3])?;
        let host = memory.as_mut_ptr()?;
        let mut address = 0;
        // SAFETY: `host` is a live, mapped allocation, and `pinned` made its context current.
        unsafe { sys::cuMemHostGetDevicePointer_v2(&mut address, host.cast(), 0) }.result()?;
        Self::new(cuda, host, address, Box::new(memory))
    }

    /// The same with its mailbox in managed memory. Without concurrent managed access, holding
    /// this one kills the process.
    pub fn managed(cuda: &Cuda) -> Result<Self> {
        let mut memory = cuda.managed(&[0; 3])?;
        let host = memory.as_mut_slice()?.as_mut_ptr();
        Self::new(cuda, host, host as CUdeviceptr, Box::new(memory))
    }

    fn new(
        cuda: &Cuda,
        host: *mut u32,
        address: CUdeviceptr,
        memory: Box<dyn Any>,
    ) -> Result<Self> {
        let module = cuda.context().load_module(include_str!("../kernels/latch.ptx").into())?;
        let kernel = module.load_function("latch")?;
        Ok(Self {
            stream: cuda.stream.clone(),
            kernel,
            mailbox: host.cast(),
            address,
            _memory: memory,
        })
    }

    /// Launches the kernel, and returns once it is running.
    pub fn hold(&mut self) -> Result<Held<'_>> {
        let held = self.queue(LIMIT)?;
        let start = Instant::now();
        while held.0.mailbox().state.load(SeqCst) == QUEUED {
            // SAFETY: the stream is live. Windows submits queued work only when asked about it.
            let status = unsafe { sys::cuStreamQuery(held.0.stream.cu_stream()) };
            if status != CUresult::CUDA_ERROR_NOT_READY {
                status.result()?;
            }
            ensure!(start.elapsed() < START_LIMIT, "the latch kernel did not start");
            std::thread::sleep(Duration::from_micros(200));
        }
        Ok(held)
    }

    /// Queues a kernel that gives up `limit` after it starts.
    pub fn queue(&mut self, limit: Duration) -> Result<Held<'_>> {
        self.mailbox().state.store(QUEUED, SeqCst);
        self.mailbox().key.store(0, SeqCst);
        let nanoseconds = u64::try_from(limit.min(LIMIT).as_nanos())?;
        let one_thread =
            LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 };
        let mut launch = self.stream.launch_builder(&self.kernel);
        launch.arg(&self.address).arg(&nanoseconds);
        // SAFETY: the arguments match `latch.ptx`, and `Held` keeps the mailbox until it has ended.
        unsafe { launch.launch(one_thread) }?;
        Ok(Held(self))
    }

    fn mailbox(&self) -> &Mailbox {
        // SAFETY: it points to the three aligned words of `_memory`, which are only used atomically.
        unsafe { &*self.mailbox }
    }
}

impl Held<'_> {
    /// Whether the kernel is running now.
    pub fn is_waiting(&self) -> bool {
        self.0.mailbox().state.load(SeqCst) == WAITING
    }

    /// Writes `key`, which must not be 0, and waits for the stream.
    pub fn open(self, key: u32) -> Result<Opened> {
        self.0.mailbox().key.store(NonZeroU32::try_from(key)?.get(), SeqCst);
        self.wait()
    }

    /// Lets the kernel go and waits for the stream. Fails if the kernel had already given up.
    pub fn release(self) -> Result<()> {
        ensure!(self.open(1)? != Opened::Expired, "the latch expired before it was released");
        Ok(())
    }

    /// Waits for the stream without letting the kernel go.
    pub fn wait(self) -> Result<Opened> {
        self.0.stream.synchronize()?;
        let mailbox = self.0.mailbox();
        match mailbox.state.load(SeqCst) {
            RELEASED => Ok(Opened::Released { answer: mailbox.answer.load(SeqCst) }),
            EXPIRED => Ok(Opened::Expired),
            state => bail!("the latch kernel ended in state {state}"),
        }
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.0.mailbox().key.store(1, SeqCst);
        self.0.stream.context().record_err(self.0.stream.synchronize());
    }
}
