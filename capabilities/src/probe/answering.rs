//! The child's side of the probe.

use std::time::Duration;

use super::question::{ProbeUpdate, Progress, Question};
use super::{cuda, egl, nvml, on_demand};
use crate::driver::try_device;

/// How long the GPU is kept open for [`Question::CudaForWorkers`].
const KEEP_OPEN: Duration = Duration::from_millis(400);

/// Answers `question` in this process, which loads the drivers and so should do nothing else.
pub fn answer(question: &Question, send: &dyn Fn(ProbeUpdate)) {
    match question {
        Question::Cuda | Question::UnmaskedCuda => drop(Progress::report(send, cuda::read)),
        Question::CudaForWorkers => {
            if Progress::report(send, cuda::read).is_usable() {
                std::thread::sleep(KEEP_OPEN);
            }
        }
        Question::Nvml => drop(Progress::report(send, nvml::read)),
        Question::Egl => drop(Progress::report(send, egl::read)),
        Question::Trial(id) => {
            Progress::report(send, |progress| try_device(*id, |step| progress.doing(step)).err());
        }
        Question::Facts(facts) => {
            Progress::report(send, |progress| on_demand::read_in_child(facts, progress));
        }
    }
}
