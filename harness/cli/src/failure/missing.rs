//! Tells from a failure's message that a driver, a device or a library was missing.

use gpugate_capabilities::Condition;
use gpugate_capabilities::catalogue::{self, Source};

/// What a test needs, if `message` says that a driver, a device or a library was not there.
pub fn missing_requirement(message: &str) -> Option<Condition> {
    const NO_DEVICE: [&str; 7] = [
        "CUDA_ERROR_NO_DEVICE",
        "CUDA_ERROR_STUB_LIBRARY",
        "cudaErrorNoDevice",
        "cudaErrorInsufficientDriver",
        "no CUDA-capable device",
        "CUDA driver version is insufficient",
        "value: NoDevice",
    ];
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    let fact = match unloadable(message) {
        Some("cuda" | "nvcuda") => "cuda",
        Some("nvidia-ml" | "nvml") => "nvml",
        _ if says(&NO_DEVICE) => "cuda",
        _ if says(&["NVML_ERROR_DRIVER_NOT_LOADED", "DriverNotLoaded"]) => "nvml",
        // The runtime is often linked in, and is of no use without a device.
        Some("cudart") => "cuda && lib.cudart",
        library => {
            let library = library?;
            let is_it = |source| matches!(source, Source::Library(it) if it.base_name == library);
            let known = catalogue::all().find(|spec| is_it(spec.source)).map(|spec| spec.name);
            known.or(message.contains(CUDARC_LOAD).then_some("cuda"))?
        }
    };
    fact.parse().ok()
}

const CUDARC_LOAD: &str = "Unable to dynamically load the \"";

/// The base name of the library that cudarc, or the system's loader, could not find.
fn unloadable(message: &str) -> Option<&str> {
    if let Some((_, rest)) = message.split_once(CUDARC_LOAD) {
        return rest.split('"').next();
    }
    let (before, _) = message.split_once(": cannot open shared object file")?;
    before.rsplit(['/', ' ', '"']).next()?.strip_prefix("lib")?.split(".so").next()
}

#[cfg(test)]
mod tests {
    use super::missing_requirement;

    #[test]
    fn a_missing_driver_or_library_names_its_fact() {
        let cudarc = |name| format!("Unable to dynamically load the \"{name}\" shared library - s");
        let loader = |file| format!("DlOpen {{ \"{file}: cannot open shared object file: No such");
        for (message, expected) in [
            (cudarc("cuda"), Some("cuda")),
            (cudarc("nvrtc"), Some("lib.nvrtc")),
            (cudarc("cublasLt"), Some("lib.cublaslt")),
            (cudarc("cutensor"), Some("cuda")),
            (loader("libnvidia-ml.so.1"), Some("nvml")),
            (loader("/usr/lib/libcudnn.so.9"), Some("lib.cudnn")),
            (loader("libpng.so"), None),
            ("DriverError(CUDA_ERROR_NO_DEVICE, \"\")".to_owned(), Some("cuda")),
            ("DriverError(CUDA_ERROR_OUT_OF_MEMORY, \"\")".to_owned(), None),
        ] {
            assert_eq!(
                missing_requirement(&message).map(|c| c.to_string()).as_deref(),
                expected,
                "{message}"
            );
        }
    }
}
