//! Seeded randomness. Each draw has its own key, so one changed decision shifts no other.
//!
//! A replay recomputes these values from a stored seed, so they must not change between releases.

use jitter_config::Share;
use rand::{Rng, RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

/// Separates the draws of different uses. The numbers are part of each draw's seed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum RngDomain {
    Admit = 0,
    Delay = 1,
    Pick = 2,
    Priority = 3,
    ChangePoint = 4,
    Backoff = 5,
    NotYet = 6,
    Perturbation = 7,
    Skew = 8,
    Operands = 9,
    Batch = 10,
    Focus = 11,
}

/// Hashes `words`, with the same result on every machine and in every release.
#[inline]
pub fn hash_words(words: impl IntoIterator<Item = u64>) -> u64 {
    words.into_iter().fold(0, |state: u64, word| {
        let product = u128::from(state.rotate_left(23) ^ word ^ 0x9e37_79b9_7f4a_7c15)
            * 0xd1b5_4a32_d192_ed03;
        let folded = (product >> 64) as u64 ^ product as u64;
        (folded ^ (folded >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9)
    })
}

/// [`hash_words`] over the bytes of `text`.
pub fn hash_text(text: &str) -> u64 {
    hash_words(text.bytes().map(u64::from))
}

/// A stateless generator: each draw is a function of this seed, a domain and a key.
#[derive(Clone, Copy, Debug)]
pub struct SeededRng(pub u64);

impl SeededRng {
    /// Derives an independent stateful generator for `domain` and `key`.
    pub fn derive_generator(self, domain: RngDomain, key: &[u64]) -> Pcg64Mcg {
        let prefix = [self.0, domain as u64];
        Pcg64Mcg::seed_from_u64(hash_words(prefix.into_iter().chain(key.iter().copied())))
    }

    /// Draws a uniform number in `0..bound`.
    ///
    /// # Panics
    /// If `bound` is 0.
    pub fn draw_below(self, bound: u64, domain: RngDomain, key: &[u64]) -> u64 {
        self.derive_generator(domain, key).random_range(0..bound)
    }

    /// Draws `true` with `probability`.
    #[inline]
    pub fn draw_bool(self, probability: Fraction, domain: RngDomain, key: &[u64]) -> bool {
        probability == Fraction::ONE
            || u64::from(self.derive_generator(domain, key).next_u32()) < probability.0
    }
}

/// A fixed-point number with 32 fractional bits. After initialization the library does no
/// floating-point arithmetic: that would raise flags in the program's thread, which may trap them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fraction(u64);

impl Fraction {
    /// 1.0.
    pub const ONE: Self = Self(1 << 32);

    /// 2 to the power of `-exponent`.
    #[inline]
    pub fn from_negative_exponent(exponent: u32) -> Self {
        Self(Self::ONE.0 >> exponent)
    }

    /// Whether a uniformly distributed `hash` lies in this fraction of its range.
    #[inline]
    pub fn contains_hash(self, hash: u64) -> bool {
        hash >> 32 < self.0
    }

    /// Multiplies `value` by this fraction, rounding down.
    #[inline]
    pub fn scale_value(self, value: u64) -> u64 {
        ((u128::from(value) * u128::from(self.0)) >> 32) as u64
    }
}

impl From<Share> for Fraction {
    fn from(share: Share) -> Self {
        Self((share.0 * Self::ONE.0 as f64) as u64)
    }
}
