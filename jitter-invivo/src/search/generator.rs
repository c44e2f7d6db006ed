//! Generates and mutates a reducer's input lists, from live elements and random values.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::field::{Field, FieldKind, Number};
use super::layout::Layout;

/// Random magnitudes are at most 2 to this power, so that their sums neither overflow nor round.
/// Larger ones come only from the program's live values and constants.
const MAX_MAGNITUDE_BITS: u32 = 22;
/// The limit for the narrow ranges that produce ties.
const MAX_NARROW_MAGNITUDE_BITS: u32 = 3;
const MAX_CONSTANTS: usize = 256;
const MAX_MUTATIONS: i32 = 3;

/// The integers up to 2 to the power of `magnitude_bits`, from 0 or from the negated limit.
#[derive(Clone, Copy)]
struct ValueRange {
    magnitude_bits: u32,
    includes_negatives: bool,
}

pub struct ListGenerator<'a> {
    pub element: &'a Layout,
    pub rng: Pcg64Mcg,
    live_list: &'a [u8],
    /// The constants of the reducer's comparisons.
    constants: Vec<Number>,
}

impl<'a> ListGenerator<'a> {
    pub fn new(element: &'a Layout, live_list: &'a [u8], seed: u64) -> Self {
        Self { element, rng: Pcg64Mcg::seed_from_u64(seed), live_list, constants: Vec::new() }
    }

    pub fn add_constant(&mut self, constant: Number) {
        if self.constants.len() < MAX_CONSTANTS && !self.constants.contains(&constant) {
            self.constants.push(constant);
        }
    }

    fn choose_live_element(&mut self) -> Option<&'a [u8]> {
        let element_count = self.live_list.len() / self.element.size;
        if element_count == 0 {
            return None;
        }
        self.live_list.chunks(self.element.size).nth(self.rng.random_range(0..element_count))
    }

    fn draw_number(&mut self, field: Field, range: ValueRange) -> Number {
        let maximum = 1_i64 << range.magnitude_bits;
        let is_signed = range.includes_negatives && field.kind != FieldKind::Unsigned;
        let minimum = if is_signed { -maximum } else { 0 };
        Number::Integer(self.rng.random_range(minimum..=maximum).into())
    }

    /// A random field of a random element of `list`, as a field of the whole list.
    pub fn choose_field(&mut self, list: &[u8]) -> Field {
        let field = self.element.fields[self.rng.random_range(0..self.element.fields.len())];
        self.move_to_random_element(field, list)
    }

    fn move_to_random_element(&mut self, field: Field, list: &[u8]) -> Field {
        let element_size = self.element.size;
        let element_index = self.rng.random_range(0..list.len() / element_size);
        Field { offset: element_index * element_size + field.offset % element_size, ..field }
    }

    /// Extends `list` to `length` elements. Each field of the new elements is live, or is drawn
    /// from one range throughout: narrow ranges give ties, and wide ones cross thresholds.
    pub fn extend_list(&mut self, mut list: Vec<u8>, length: usize) -> Vec<u8> {
        let original_size = list.len();
        let element_size = self.element.size;
        while list.len() < length * element_size {
            match self.choose_live_element() {
                Some(element) => list.extend(element),
                None => list.resize(list.len() + element_size, 0),
            }
        }
        // The probability, in quarters, that a field gets random values.
        let random_quarters =
            if self.live_list.is_empty() { 4 } else { self.rng.random_range(0..=4) };
        for &field in &self.element.fields {
            if !self.rng.random_ratio(random_quarters, 4) {
                continue;
            }
            let max_bits =
                if self.rng.random() { MAX_NARROW_MAGNITUDE_BITS } else { MAX_MAGNITUDE_BITS };
            let range = ValueRange {
                magnitude_bits: self.rng.random_range(0..=max_bits),
                includes_negatives: self.rng.random_ratio(1, 4),
            };
            for element in list[original_size..].chunks_mut(element_size) {
                field.write_number(element, self.draw_number(field, range));
            }
        }
        list
    }

    /// Sets a few fields to a random value, to about a constant, to about their old value, or to
    /// their value in another element.
    pub fn mutate_list(&mut self, list: &mut [u8]) {
        for _ in 0..self.rng.random_range(1..=MAX_MUTATIONS) {
            let field = self.choose_field(list);
            let step = Number::Integer(self.rng.random_range(-1..=1));
            match self.rng.random_range(0..4) {
                0 if field.is_numeric() => {
                    let magnitude_bits = self.rng.random_range(0..=MAX_MAGNITUDE_BITS);
                    let range = ValueRange { magnitude_bits, includes_negatives: true };
                    field.write_number(list, self.draw_number(field, range));
                }
                1 if field.is_numeric() => {
                    let constant = self.constants.choose(&mut self.rng).copied();
                    field.write_number(list, constant.unwrap_or(Number::Integer(0)) + step);
                }
                2 if field.is_numeric() => {
                    if let Some(old_value) = field.read_number(list) {
                        field.write_number(list, old_value + step);
                    }
                }
                _ => {
                    let source = self.move_to_random_element(field, list);
                    list.copy_within(source.byte_range(), field.offset);
                }
            }
        }
    }
}
