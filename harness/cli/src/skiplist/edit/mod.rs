//! Changes lists as text, so that the rest of each file stays byte for byte as it was.

mod cut;
mod draft;
mod editor;
mod review;

pub use draft::Draft;
pub use editor::{Change, Edit, ListEditor};
pub use review::Review;
