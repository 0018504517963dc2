//! What the drivers' error codes are called, and what usually lies behind them. The names are kept
//! here because `cuGetErrorName` fails along with everything else in the toolkit's stub.

/// From `cuda.h`, less `CUDA_ERROR_`.
#[rustfmt::skip]
pub const CUDA_NAMES: &[(i32, &str)] = &[
    (1, "INVALID_VALUE"), (2, "OUT_OF_MEMORY"), (3, "NOT_INITIALIZED"), (4, "DEINITIALIZED"),
    (5, "PROFILER_DISABLED"), (6, "PROFILER_NOT_INITIALIZED"), (7, "PROFILER_ALREADY_STARTED"),
    (8, "PROFILER_ALREADY_STOPPED"), (34, "STUB_LIBRARY"), (36, "CALL_REQUIRES_NEWER_DRIVER"),
    (46, "DEVICE_UNAVAILABLE"), (47, "MULTICAST_RESOURCE_FULL"), (100, "NO_DEVICE"),
    (101, "INVALID_DEVICE"), (102, "DEVICE_NOT_LICENSED"), (200, "INVALID_IMAGE"),
    (201, "INVALID_CONTEXT"), (202, "CONTEXT_ALREADY_CURRENT"), (205, "MAP_FAILED"),
    (206, "UNMAP_FAILED"), (207, "ARRAY_IS_MAPPED"), (208, "ALREADY_MAPPED"),
    (209, "NO_BINARY_FOR_GPU"), (210, "ALREADY_ACQUIRED"), (211, "NOT_MAPPED"),
    (212, "NOT_MAPPED_AS_ARRAY"), (213, "NOT_MAPPED_AS_POINTER"), (214, "ECC_UNCORRECTABLE"),
    (215, "UNSUPPORTED_LIMIT"), (216, "CONTEXT_ALREADY_IN_USE"), (217, "PEER_ACCESS_UNSUPPORTED"),
    (218, "INVALID_PTX"), (219, "INVALID_GRAPHICS_CONTEXT"), (220, "NVLINK_UNCORRECTABLE"),
    (221, "JIT_COMPILER_NOT_FOUND"), (222, "UNSUPPORTED_PTX_VERSION"),
    (223, "JIT_COMPILATION_DISABLED"), (224, "UNSUPPORTED_EXEC_AFFINITY"),
    (225, "UNSUPPORTED_DEVSIDE_SYNC"), (226, "CONTAINED"), (227, "INSUFFICIENT_LOADER_VERSION"),
    (300, "INVALID_SOURCE"), (301, "FILE_NOT_FOUND"), (302, "SHARED_OBJECT_SYMBOL_NOT_FOUND"),
    (303, "SHARED_OBJECT_INIT_FAILED"), (304, "OPERATING_SYSTEM"), (400, "INVALID_HANDLE"),
    (401, "ILLEGAL_STATE"), (402, "LOSSY_QUERY"), (500, "NOT_FOUND"), (600, "NOT_READY"),
    (700, "ILLEGAL_ADDRESS"), (701, "LAUNCH_OUT_OF_RESOURCES"), (702, "LAUNCH_TIMEOUT"),
    (703, "LAUNCH_INCOMPATIBLE_TEXTURING"), (704, "PEER_ACCESS_ALREADY_ENABLED"),
    (705, "PEER_ACCESS_NOT_ENABLED"), (708, "PRIMARY_CONTEXT_ACTIVE"),
    (709, "CONTEXT_IS_DESTROYED"), (710, "ASSERT"), (711, "TOO_MANY_PEERS"),
    (712, "HOST_MEMORY_ALREADY_REGISTERED"), (713, "HOST_MEMORY_NOT_REGISTERED"),
    (714, "HARDWARE_STACK_ERROR"), (715, "ILLEGAL_INSTRUCTION"), (716, "MISALIGNED_ADDRESS"),
    (717, "INVALID_ADDRESS_SPACE"), (718, "INVALID_PC"), (719, "LAUNCH_FAILED"),
    (720, "COOPERATIVE_LAUNCH_TOO_LARGE"), (721, "TENSOR_MEMORY_LEAK"), (800, "NOT_PERMITTED"),
    (801, "NOT_SUPPORTED"), (802, "SYSTEM_NOT_READY"), (803, "SYSTEM_DRIVER_MISMATCH"),
    (804, "COMPAT_NOT_SUPPORTED_ON_DEVICE"), (805, "MPS_CONNECTION_FAILED"),
    (806, "MPS_RPC_FAILURE"), (807, "MPS_SERVER_NOT_READY"), (808, "MPS_MAX_CLIENTS_REACHED"),
    (809, "MPS_MAX_CONNECTIONS_REACHED"), (810, "MPS_CLIENT_TERMINATED"),
    (811, "CDP_NOT_SUPPORTED"), (812, "CDP_VERSION_MISMATCH"), (900, "STREAM_CAPTURE_UNSUPPORTED"),
    (901, "STREAM_CAPTURE_INVALIDATED"), (902, "STREAM_CAPTURE_MERGE"),
    (903, "STREAM_CAPTURE_UNMATCHED"), (904, "STREAM_CAPTURE_UNJOINED"),
    (905, "STREAM_CAPTURE_ISOLATION"), (906, "STREAM_CAPTURE_IMPLICIT"), (907, "CAPTURED_EVENT"),
    (908, "STREAM_CAPTURE_WRONG_THREAD"), (909, "TIMEOUT"), (910, "GRAPH_EXEC_UPDATE_FAILURE"),
    (911, "EXTERNAL_DEVICE"), (912, "INVALID_CLUSTER_SIZE"), (913, "FUNCTION_NOT_LOADED"),
    (914, "INVALID_RESOURCE_TYPE"), (915, "INVALID_RESOURCE_CONFIGURATION"), (916, "KEY_ROTATION"),
    (917, "STREAM_DETACHED"), (918, "GRAPH_RECAPTURE_FAILURE"), (919, "FABRIC_NOT_READY"),
    (999, "UNKNOWN"),
];

/// From `nvml.h`, less `NVML_ERROR_`.
#[rustfmt::skip]
pub const NVML_NAMES: &[(i32, &str)] = &[
    (1, "UNINITIALIZED"), (2, "INVALID_ARGUMENT"), (3, "NOT_SUPPORTED"), (4, "NO_PERMISSION"),
    (5, "ALREADY_INITIALIZED"), (6, "NOT_FOUND"), (7, "INSUFFICIENT_SIZE"),
    (8, "INSUFFICIENT_POWER"), (9, "DRIVER_NOT_LOADED"), (10, "TIMEOUT"), (11, "IRQ_ISSUE"),
    (12, "LIBRARY_NOT_FOUND"), (13, "FUNCTION_NOT_FOUND"), (14, "CORRUPTED_INFOROM"),
    (15, "GPU_IS_LOST"), (16, "RESET_REQUIRED"), (17, "OPERATING_SYSTEM"),
    (18, "LIB_RM_VERSION_MISMATCH"), (19, "IN_USE"), (20, "MEMORY"), (21, "NO_DATA"),
    (22, "VGPU_ECC_NOT_SUPPORTED"), (23, "INSUFFICIENT_RESOURCES"), (24, "FREQ_NOT_SUPPORTED"),
    (25, "ARGUMENT_VERSION_MISMATCH"), (26, "DEPRECATED"), (27, "NOT_READY"), (28, "GPU_NOT_FOUND"),
    (29, "INVALID_STATE"), (30, "RESET_TYPE_NOT_SUPPORTED"), (999, "UNKNOWN"),
];

pub struct Advice {
    pub cause: &'static str,
    pub fix: &'static str,
}

pub const GENERAL_FIX: &str = "run nvidia-smi, and look for NVRM and Xid lines in the kernel's log";
const REINSTALL: &str = "reboot if the driver was just upgraded, or else reinstall it; in a container, remove any driver libraries from the image";
const RESET: &str = "look for Xid lines in the kernel's log, then reset the GPU or reboot";
const SANITIZE: &str = "run the test under compute-sanitizer";

#[rustfmt::skip]
pub fn cuda_advice(code: i32) -> Option<Advice> {
    let (cause, fix) = match code {
        2 => ("memory or address space ran out", "stop other users of the GPU, and lift any `ulimit -v`"),
        3 => ("the driver did not start, as happens after a fork or while the GPU is in a bad state", GENERAL_FIX),
        34 => ("this libcuda is the CUDA toolkit's stub, not the driver", "take the toolkit's `stubs` folder off the library path"),
        46 => ("another process holds the GPU in an exclusive compute mode, or the mode is PROHIBITED", "see who holds it with nvidia-smi, or set the mode with `nvidia-smi -c DEFAULT`"),
        100 => ("CUDA finds no device", "check that the kernel module is loaded and that this user, job or container may open /dev/nvidia*"),
        101 => ("a device number is not valid", GENERAL_FIX),
        102 => ("the vGPU has no licence", "check the licence service with `nvidia-smi -q`"),
        214 | 220 | 226 => ("the hardware reported an error that it could not correct", RESET),
        304 => ("a system call failed, often because a sandbox forbids it", "check the container's seccomp and device rules"),
        700 => ("a kernel read or wrote outside its memory", SANITIZE),
        702 => ("a kernel ran past the display watchdog's limit", "shorten the kernel, or use a GPU that drives no display"),
        710 => ("an assertion failed in a kernel", SANITIZE),
        714 => ("a kernel overran or corrupted its stack", SANITIZE),
        715 | 718 => ("a kernel trapped, or ran something that is not an instruction", SANITIZE),
        716 => ("a kernel used a misaligned address", SANITIZE),
        717 => ("a kernel used an address in the wrong address space", SANITIZE),
        719 => ("a kernel faulted or trapped", SANITIZE),
        802 => ("the system is not ready, which on an NVSwitch machine means that the fabric manager is not running", "start nvidia-fabricmanager, at the driver's own version"),
        803 => ("libcuda and the kernel module are of different versions", REINSTALL),
        804 => ("a forward-compatibility libcuda was loaded, and this GPU does not support one", "take the CUDA `compat` folder off the library path, or upgrade the host's driver"),
        805..=810 => ("the MPS daemon cannot be reached or refused this client", "restart nvidia-cuda-mps-control, or unset CUDA_MPS_PIPE_DIRECTORY"),
        999 => ("the driver is in a bad state, often with nvidia_uvm after a suspend or a GPU fault", "reload the nvidia_uvm module, or reboot"),
        _ => return None,
    };
    Some(Advice { cause, fix })
}

#[rustfmt::skip]
pub fn nvml_advice(code: i32) -> Option<Advice> {
    let (cause, fix) = match code {
        4 => ("this user may not ask", "give this user or container access to the device"),
        9 => ("the kernel module is not loaded, or this NVML is the CUDA toolkit's stub", "load the driver, and take the toolkit's `stubs` folder off the library path"),
        15 => ("the GPU has fallen off the bus", RESET),
        16 => ("the GPU needs a reset", RESET),
        18 => ("NVML and the kernel module are of different versions", REINSTALL),
        999 => ("the GPU does not answer, or a container has lost access to it", RESET),
        _ => return None,
    };
    Some(Advice { cause, fix })
}
