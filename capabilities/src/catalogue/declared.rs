//! The facts that are not plain CUDA device attributes.

use super::spec::Group::{Binary, Custom, Device, Graphics, Host, Partitioning, Software, Stack};
use super::spec::Source::{Cuda, Egl, Nvml, System};
use super::spec::Type::{Bool, Int, Size, Text, Version, Word};
use super::spec::VersionCall::{Nccl, NvJitLink, Nvvm, Pair, Property, Thousands};
use super::spec::{Group, Source, Spec, ToolkitLibrary, Type, VersionCall};

const fn fact(
    group: Group,
    name: &'static str,
    ty: Type,
    source: Source,
    meaning: &'static str,
) -> Spec {
    Spec { name, ty, group, meaning, source }
}

const fn library(
    name: &'static str,
    base_name: &'static str,
    version: VersionCall,
    meaning: &'static str,
) -> Spec {
    fact(
        Software,
        name,
        Type::Library,
        Source::Library(ToolkitLibrary { base_name, version }),
        meaning,
    )
}

const ARCHITECTURES: &[&str] = &[
    "kepler",
    "maxwell",
    "pascal",
    "volta",
    "turing",
    "ampere",
    "ada",
    "hopper",
    "blackwell",
    "rubin",
];

/// The word that a stored machine or condition means. gpugate 0.1.0 had no name for Rubin.
pub(crate) fn current_word(word: String) -> String {
    if word == "sm_107" { "rubin".to_owned() } else { word }
}

// These are in the order of NVML's numbers for them, which for MIG start at `disabled`.
pub(crate) const MIG_MODES: &[&str] = &["unsupported", "disabled", "enabled"];
pub(crate) const VIRTUALIZATION: &[&str] =
    &["none", "passthrough", "vgpu", "host_vgpu", "host_vsga"];
pub(crate) const DRIVER_MODELS: &[&str] = &["wddm", "tcc", "mcdm"];

#[rustfmt::skip]
pub(super) static DECLARED: &[Spec] = &[
    fact(Host, "os", Word(&["linux", "windows", "macos"]), System, "The operating system"),
    fact(Host, "arch", Word(&["x86_64", "aarch64"]), System, "The processor's architecture"),
    fact(Host, "wsl", Bool, System, "Linux under the Windows Subsystem for Linux"),
    fact(Host, "tegra", Bool, System, "A Tegra system, such as a Jetson"),
    fact(Host, "container", Bool, System, "Inside a container"),
    fact(Host, "root", Bool, System, "Running as the superuser"),
    fact(Host, "sanitizer", Bool, System, "Running under compute-sanitizer, Valgrind or a compiler's sanitizer"),

    fact(Stack, "cuda", Bool, Cuda, "CUDA is usable and shows a device"),
    fact(Stack, "nvml", Bool, Nvml, "NVML is usable"),
    fact(Stack, "driver.version", Version { max_major: 9999, parts: 2 }, Nvml, "The driver's version, as in 580.65.06"),
    fact(Stack, "driver.cuda", Version { max_major: 99, parts: 1 }, Cuda, "The newest CUDA that the driver supports, as in 13.0"),
    fact(Stack, "symbol", Bool, Source::Symbol, "libcuda exports this entry point, or NVML does if the name starts with `nvml`"),
    fact(Stack, "gpu.count", Int, Cuda, "How many devices CUDA shows"),

    fact(Device, "gpu.name", Text, Cuda, "The device's name, as CUDA gives it"),
    fact(Device, "gpu.sm", Version { max_major: 29, parts: 1 }, Cuda, "Compute capability, as in 9.0"),
    fact(Device, "gpu.arch", Word(ARCHITECTURES), Cuda, "The architecture. It has no order: compare `gpu.sm`"),
    fact(Device, "gpu.memory", Size, Cuda, "The memory that CUDA shows, a little under the advertised size"),
    fact(Device, "gpu.mempool_ipc", Bool, Cuda, "Memory pools can be shared between processes on this system"),

    fact(Partitioning, "gpu.mig", Word(MIG_MODES), Nvml, "The current MIG mode"),
    fact(Partitioning, "gpu.mig_instance", Bool, Nvml, "The device is a MIG instance"),
    fact(Partitioning, "gpu.virtualization", Word(VIRTUALIZATION), Nvml, "The virtualization mode"),
    fact(Partitioning, "gpu.driver_model", Word(DRIVER_MODELS), Nvml, "The Windows driver model, also seen from WSL"),

    fact(Graphics, "gpu.egl", Bool, Egl, "An EGL device is this very GPU"),
    fact(Graphics, "gpu.egl_index", Int, Egl, "That device's place in the list from `eglQueryDevicesEXT`, or why there is none"),

    library("lib.cudart", "cudart", Thousands("cudaRuntimeGetVersion"), "The CUDA runtime"),
    library("lib.nvrtc", "nvrtc", Pair("nvrtcVersion"), "NVRTC, the run-time compiler"),
    library("lib.nvjitlink", "nvJitLink", NvJitLink, "The nvJitLink linker"),
    library("lib.nvvm", "nvvm", Nvvm, "The NVVM compiler library. Its version is that of its CUDA release, as in 12.9"),
    library("lib.nvfatbin", "nvfatbin", Pair("nvFatbinVersion"), "The nvFatbin library"),
    library("lib.cufile", "cufile", Thousands("cuFileGetVersion"), "cuFile, for GPUDirect Storage"),
    library("lib.cublas", "cublas", Property("cublasGetProperty"), "cuBLAS"),
    library("lib.cublaslt", "cublasLt", Property("cublasLtGetProperty"), "cuBLASLt"),
    library("lib.cufft", "cufft", Property("cufftGetProperty"), "cuFFT"),
    library("lib.curand", "curand", Property("curandGetProperty"), "cuRAND"),
    library("lib.cusolver", "cusolver", Property("cusolverGetProperty"), "cuSOLVER"),
    library("lib.cusparse", "cusparse", Property("cusparseGetProperty"), "cuSPARSE"),
    library("lib.cudnn", "cudnn", Property("cudnnGetProperty"), "cuDNN"),
    library("lib.nccl", "nccl", Nccl, "NCCL"),
    fact(Software, "tool", Bool, Source::Tool, "This program is on the `PATH`"),
    fact(Software, "header", Bool, Source::Header, "This header is in a CUDA toolkit, on `CPATH` or in `/usr/include`"),
    fact(Software, "env", Bool, Source::Env, "This environment variable is set. Its value can be compared with text, and is never stored"),
    fact(Software, "filesystem", Text, Source::Filesystem, "The type of the file system that holds this path, as in 'ext4'"),

    fact(Binary, "build", Word(&["debug", "release"]), Source::CargoProfile, "`release` if its cargo profile is `release` or inherits from that, and otherwise `debug`"),
    fact(Binary, "sanitizer.tool", Word(&["none", "memcheck", "racecheck", "initcheck", "synccheck"]), Source::RunOption, "The tool that `--sanitizer` runs it under"),

    fact(Custom, "custom", Bool, Source::Custom, "A `#[gpugate::fact]` function, or a named condition"),
];
