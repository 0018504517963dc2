//! Only Linux shows what a process's threads are doing.

pub(super) struct Threads;

impl Threads {
    pub fn now() -> Self {
        Self
    }

    pub fn busy(&mut self, _test: &str) -> impl Iterator<Item = Option<String>> + use<> {
        std::iter::empty()
    }
}
