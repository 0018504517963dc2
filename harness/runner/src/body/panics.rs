//! Notices panics on every thread of a process that runs bodies.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, Once};

use super::copies;

/// A thread that panics in a loop must not fill the memory.
const MAX_KEPT: usize = 16 << 10;

static HAS_UNWOUND: AtomicBool = AtomicBool::new(false);
static ELSEWHERE: Mutex<String> = Mutex::new(String::new());
static INEXCUSABLE: Mutex<Option<String>> = Mutex::new(None);

pub(super) fn install_hook() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let print = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |info| {
            note_unwinding();
            if let (None, Some(message), Ok(mut kept)) =
                (copies::index(), info.payload_as_str(), ELSEWHERE.lock())
                && kept.len() < MAX_KEPT
            {
                kept.extend(["\nanother thread panicked: ", message]);
            }
            print(info);
        }));
    });
}

/// Any unwinding, a skip's too, may poison a mutex that later tests share.
pub(super) fn note_unwinding() {
    HAS_UNWOUND.store(true, Ordering::Relaxed);
}

/// Whether any thread of this process has ever unwound.
pub(crate) fn has_unwound() -> bool {
    HAS_UNWOUND.load(Ordering::Relaxed)
}

/// What threads other than the body's copies have said in panics, a line each.
pub(super) fn take_from_other_threads() -> String {
    ELSEWHERE.lock().map(|mut kept| std::mem::take(&mut *kept)).unwrap_or_default()
}

/// Panics, and fails the test even if the panic is caught or expected.
#[track_caller]
pub(crate) fn inexcusably(message: String) -> ! {
    *INEXCUSABLE.lock().expect("no holder panics") = Some(message.clone());
    panic!("{message}")
}

/// What the running test last gave to [`inexcusably`].
pub(super) fn take_inexcusable() -> Option<String> {
    INEXCUSABLE.lock().expect("no holder panics").take()
}
