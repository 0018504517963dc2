//! Only Linux shows what a process's threads are doing.

pub(super) struct Threads;

impl Threads {
    pub fn now() -> Self {
        Self
    }

    pub fn any_new_is_busy(&self) -> bool {
        false
    }
}
