//! Inputs and expected values. Zeroes prove nothing, since fresh device memory often holds them.

/// What an output holds before a kernel runs, so that a missing write shows.
pub const POISON: u32 = 0xDEAD_BEEF;

/// `len` distinct, non-zero values. Each `seed` gives other ones, so that copies of a test notice
/// each other's data.
pub fn pattern(len: usize, seed: usize) -> Vec<u32> {
    let multiplier = 0x9E37_79B1_u32.wrapping_add(2 * seed as u32);
    (1..=len as u32).map(|i| i.wrapping_mul(multiplier)).collect()
}

/// The function `x * scale + offset`, wrapping. Two of them do not commute, so order shows.
#[derive(Clone, Copy, Debug)]
pub struct Affine {
    /// The multiplier.
    pub scale: u32,
    /// What is added to the product.
    pub offset: u32,
}

impl Affine {
    /// The function that most tests compute.
    pub const FIRST: Self = Self { scale: 3, offset: 7 };
    /// Another one, for a second step.
    pub const SECOND: Self = Self { scale: 5, offset: 11 };

    /// The host's answer.
    pub fn of(self, input: &[u32]) -> Vec<u32> {
        input.iter().map(|x| x.wrapping_mul(self.scale).wrapping_add(self.offset)).collect()
    }
}

/// Like `assert_eq!`, but names the first difference instead of printing both buffers.
#[track_caller]
pub fn assert_same(actual: &[u32], expected: &[u32]) {
    assert_eq!(actual.len(), expected.len(), "the lengths differ");
    if let Some(i) = actual.iter().zip(expected).position(|(a, b)| a != b) {
        panic!("element {i} is {:#010x}, expected {:#010x}", actual[i], expected[i]);
    }
}
