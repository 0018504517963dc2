//! Finds the stable part of a failure's message, and tells whether a driver was missing.

use gpugate_capabilities::Condition;
use gpugate_capabilities::catalogue::{self, Source};
use gpugate_rules::Failure;

const MAX_LENGTH: usize = 80;
const ERROR_NAMES: [&str; 4] = ["CUDA_ERROR_", "NVML_ERROR_", "NVRTC_ERROR_", "cudaError"];
/// Phrases that many unrelated failures share.
const STOCK_PHRASES: [&str; 7] = [
    "called `Result::unwrap()` on an `Err` value:",
    "assertion `left == right` failed",
    "assertion `left != right` failed",
    "assertion failed:",
    "another thread panicked:",
    "Error:",
    "Any { .. }",
];

/// Text from `message` that tells this failure from others, and has no address, path or number.
pub fn stable_text(outcome: Failure, message: &str) -> Option<String> {
    let mut lines = message.lines().take_while(|line| !line.to_lowercase().contains("backtrace:"));
    let text = match outcome {
        // Leave out the process's last output and the time limit, since both may change.
        Failure::Crash | Failure::Timeout => {
            let first = lines.next()?;
            let signal = words(first).map(|(_, word)| word).find(|word| word.starts_with("SIG"));
            signal
                .or_else(|| first.matches("timed out").next())
                .or_else(|| longest_stable_part(first))
        }
        Failure::Fail => {
            let is_name = |word: &&str| ERROR_NAMES.iter().any(|start| word.starts_with(start));
            let mut identifiers = message.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            let is_operand = |line: &&str| {
                ["left:", "right:"].contains(&line.split_whitespace().next().unwrap_or(""))
            };
            let mut own = lines.clone().filter(|line| !is_operand(line)).map(without_stock_phrases);
            identifiers
                .find(is_name)
                .or_else(|| own.find_map(longest_stable_part))
                .or_else(|| lines.find_map(longest_stable_part))
        }
    }?;
    let cut = text.floor_char_boundary(MAX_LENGTH);
    let cut = if cut < text.len() { text[..cut].rfind(' ').unwrap_or(cut) } else { cut };
    Some(text[..cut].trim_end().to_owned())
}

fn without_stock_phrases(line: &str) -> &str {
    STOCK_PHRASES.iter().fold(line, |rest, phrase| rest.trim_start().trim_start_matches(phrase))
}

/// Each run of characters that could be one name, number or path, and where it starts.
fn words(line: &str) -> impl Iterator<Item = (usize, &str)> {
    let ends_word = |c: char| !c.is_alphanumeric() && !"_-./\\:~".contains(c);
    let words = line.split(ends_word).filter(|word| !word.is_empty());
    words.map(|word| (word.as_ptr().addr() - line.as_ptr().addr(), word))
}

/// Whether `word` is a number, an address, an id or a path. `f32` and `sm_90` are not.
fn varies_between_runs(word: &str) -> bool {
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    let starts_with_digit = |part: &str| part.starts_with(|c: char| c.is_ascii_digit());
    let is_hex = word.len() >= 6 && digits > 0 && word.bytes().all(|b| b.is_ascii_hexdigit());
    word.split(['-', ':', '.']).any(starts_with_digit)
        || digits > 3
        || is_hex
        || word.contains(['/', '\\'])
        || word.contains(".rs")
}

fn longest_stable_part(line: &str) -> Option<&str> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for (at, word) in words(line).filter(|(_, word)| varies_between_runs(word)) {
        parts.push(&line[start..at]);
        start = at + word.len();
    }
    parts.push(&line[start..]);
    let is_loose = |c: char| c.is_whitespace() || ":,;=#@".contains(c);
    let parts = parts.into_iter().flat_map(|part| part.split(char::is_control)).map(|part| {
        let part = part.trim_start_matches(|c| is_loose(c) || ")]}".contains(c));
        part.trim_end_matches(|c| is_loose(c) || "([{".contains(c))
    });
    let letters = |part: &&str| part.chars().filter(|c| c.is_alphabetic()).count();
    parts.rev().max_by_key(letters).filter(|part| letters(part) >= 3)
}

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
    use gpugate_rules::Failure::{Crash, Fail, Timeout};

    use super::{missing_requirement, stable_text};

    #[test]
    fn what_changes_from_run_to_run_is_left_out() {
        #[rustfmt::skip]
        let cases = [
            (Fail, "field 17 was never written at 0x7ffd1c20", Some("was never written at")),
            (Fail, "bad f32 sum (src/sum.rs:41:9)", Some("bad f32 sum")),
            (Fail, "cannot open the cache /tmp/.tmpAbc/x.ptx", Some("cannot open the cache")),
            (Fail, "GPU-d1e2a3f4-aa11 fell off after 1.5s", Some("fell off after")),
            (Fail, "Error: DriverError(CUDA_ERROR_ILLEGAL_ADDRESS, \"x\")", Some("CUDA_ERROR_ILLEGAL_ADDRESS")),
            (Fail, "assertion `left == right` failed: sums differ\n  left: 1", Some("sums differ")),
            (Fail, "assertion `left == right` failed\n  left: Busy", Some("assertion `left == right` failed")),
            (Fail, "called `Result::unwrap()` on an `Err` value: NotSupported", Some("NotSupported")),
            (Fail, "Error: 7\n\nStack backtrace:\n 0: some::frame", Some("Error")),
            (Fail, "0x1f 42", None),
            (Crash, "the test's process was killed by SIGSEGV in its body. Its last output:\nx", Some("SIGSEGV")),
            (Timeout, "the test timed out after 2s in its body", Some("timed out")),
        ];
        for (outcome, message, expected) in cases {
            assert_eq!(stable_text(outcome, message).as_deref(), expected, "{message}");
        }
        assert_eq!(stable_text(Fail, &"é long ".repeat(99)).unwrap(), ["é long"; 10].join(" "));
    }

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
