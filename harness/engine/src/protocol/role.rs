//! How gpugate recognises its own binaries, and tells one which part to play.

/// Bytes that are in every test binary on gpugate's runner, and in no other. The command looks for
/// them, since starting an unknown binary to ask could run its tests.
pub static BINARY_MARKER: [u8; 24] = *b"\0gpugate test binary\0\x9e\x37\x79";

/// A part that gpugate starts a test binary to play. It is given as the first argument, which,
/// unlike a variable, is not passed on to that process's children.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It answers one question of the probe.
    Probe,
    /// It holds the workers of a nextest run. Its second argument is the run folder.
    Keeper,
    /// It runs bodies.
    Worker,
}

impl Role {
    pub(crate) fn flag(self) -> &'static str {
        match self {
            Self::Probe => "--gpugate-probe",
            Self::Keeper => "--gpugate-keeper",
            Self::Worker => "--gpugate-worker",
        }
    }

    /// The part that this process was started for, if any.
    pub fn of_this_process() -> Option<Self> {
        let first = std::env::args_os().nth(1)?;
        [Self::Probe, Self::Keeper, Self::Worker].into_iter().find(|role| first == role.flag())
    }
}
