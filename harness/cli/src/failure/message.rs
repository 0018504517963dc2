//! The parts that failures' messages have in common.

const ERROR_NAMES: [&str; 4] = ["CUDA_ERROR_", "NVML_ERROR_", "NVRTC_ERROR_", "cudaError"];

/// The first line that is not blank.
pub fn headline(message: &str) -> &str {
    lines(message).next().unwrap_or("")
}

/// The lines that are not blank, up to any backtrace.
pub(super) fn lines(message: &str) -> impl Iterator<Item = &str> {
    let is_backtrace = |line: &str| ["stack backtrace:", "Stack backtrace:"].contains(&line.trim());
    message.lines().filter(|line| !line.trim().is_empty()).take_while(move |it| !is_backtrace(it))
}

/// The first name of an error of CUDA or one of its libraries.
pub fn driver_error(message: &str) -> Option<&str> {
    let mut identifiers = message.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    identifiers.find(|word| ERROR_NAMES.iter().any(|start| word.starts_with(start)))
}

/// The two values of a failed `assert_eq!` or `assert_ne!`.
pub(super) fn operands(message: &str) -> Option<[&str; 2]> {
    let value = |label| lines(message).find_map(|line| line.trim_start().strip_prefix(label));
    Some([value("left: ")?, value("right: ")?])
}

/// The start of a finding of compute-sanitizer, up to the end of the kernel's name. The tool puts
/// `at KERNEL+0xOFFSET` in the first line or the second.
pub(super) fn sanitizer_finding(message: &str) -> Option<&str> {
    let (start, _) = message.split_once("+0x")?;
    let is_near_top = start.lines().count() <= 2 && start.lines().last()?.contains(" at ");
    is_near_top.then_some(start)
}
