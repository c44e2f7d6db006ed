//! Whether two results differ by more than rounding.
//!
//! No fixed tolerance suits every function: cancellation magnifies an error, and a threshold turns
//! it into a different answer. If the processor's inexact flag is clear, any difference counts.
//! Otherwise both sides run again, rounding up and then down, and a difference counts only if it
//! persists and far exceeds the effect of the rounding mode alone.

use super::field::{Field, FieldKind, Number};

/// The tolerance relative to the results.
const RELATIVE_TOLERANCE: f64 = 1e-5;
/// The tolerances relative to the largest input, for `float` and for wider types.
const SINGLE_PRECISION_TOLERANCE: f64 = 1e-5;
const DOUBLE_PRECISION_TOLERANCE: f64 = 1e-13;
/// A difference must be this many times the effect of the rounding mode.
const MIN_ROUNDING_EFFECT_RATIO: f64 = 16.0;
/// The number of additional runs that must reproduce both results.
const CONFIRMATION_RUN_COUNT: usize = 2;

/// A floating-point rounding mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    Nearest,
    Up,
    Down,
}

/// The result of one call of the checked function.
#[derive(Clone, Debug)]
pub struct Output {
    pub bytes: Vec<u8>,
    /// Whether any floating-point operation of the call was rounded.
    pub is_inexact: bool,
}

/// Two results whose difference neither rounding nor nondeterminism explains.
#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    pub results: [Vec<u8>; 2],
    /// The offset of the first field that differs.
    pub field_offset: usize,
}

/// Compares the `fields` of the two results of `evaluate_both`. `max_input_magnitude` is the
/// largest floating-point magnitude among their inputs.
pub fn find_difference(
    fields: &[Field],
    max_input_magnitude: f64,
    mut evaluate_both: impl FnMut(Rounding) -> Option<[Output; 2]>,
) -> Option<Difference> {
    let baseline = evaluate_both(Rounding::Nearest)?;
    let mut differing_fields: Vec<Field> = (fields.iter().copied())
        .filter(|field| !field.is_equal_in(&baseline[0].bytes, &baseline[1].bytes))
        .collect();
    let is_reproduced = |field: Field, rerun: &[Output; 2]| {
        baseline.iter().zip(rerun).all(|(old, new)| field.is_equal_in(&old.bytes, &new.bytes))
    };
    if baseline.iter().any(|output| output.is_inexact) {
        differing_fields.retain(|&field| {
            field.kind != FieldKind::Float
                || exceeds_tolerance(field, max_input_magnitude, &baseline)
        });
        for rounding in [Rounding::Up, Rounding::Down] {
            if differing_fields.is_empty() {
                return None;
            }
            let rerun = evaluate_both(rounding)?;
            differing_fields.retain(|&field| match field.kind {
                FieldKind::Float => exceeds_rounding_effect(field, &baseline, &rerun),
                _ => is_reproduced(field, &rerun),
            });
        }
    }
    // A function that keeps state, or reads uninitialized memory, differs from itself.
    for _ in 0..CONFIRMATION_RUN_COUNT {
        if differing_fields.is_empty() {
            return None;
        }
        let rerun = evaluate_both(Rounding::Nearest)?;
        differing_fields.retain(|&field| is_reproduced(field, &rerun));
    }
    let field_offset = differing_fields.first()?.offset;
    Some(Difference { results: baseline.map(|output| output.bytes), field_offset })
}

fn read_floats(field: Field, outputs: &[Output; 2]) -> [f64; 2] {
    outputs
        .each_ref()
        .map(|output| field.read_number(&output.bytes).map_or(f64::NAN, Number::to_float))
}

/// Errors can cancel in every rounding mode, so the last few digits never count. Nor does an
/// overflow, which makes the tolerance infinite.
fn exceeds_tolerance(field: Field, max_input_magnitude: f64, outputs: &[Output; 2]) -> bool {
    let [first, second] = read_floats(field, outputs);
    let input_tolerance =
        if field.size == 4 { SINGLE_PRECISION_TOLERANCE } else { DOUBLE_PRECISION_TOLERANCE };
    let result_tolerance = RELATIVE_TOLERANCE * first.abs().max(second.abs());
    (first - second).abs() > result_tolerance.max(input_tolerance * max_input_magnitude)
}

fn exceeds_rounding_effect(field: Field, nearest: &[Output; 2], directed: &[Output; 2]) -> bool {
    let [first, second] = read_floats(field, nearest);
    let [directed_first, directed_second] = read_floats(field, directed);
    let rounding_effect = (first - directed_first).abs() + (second - directed_second).abs();
    (first - second).abs() > MIN_ROUNDING_EFFECT_RATIO * rounding_effect
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_different(is_inexact: bool, nearest: [f64; 2], rounded_up: [f64; 2]) -> bool {
        let field = Field { kind: FieldKind::Float, offset: 0, size: 8 };
        let evaluate_both = |rounding| {
            let values = if rounding == Rounding::Up { rounded_up } else { nearest };
            Some(values.map(|value| Output { bytes: value.to_le_bytes().into(), is_inexact }))
        };
        find_difference(&[field], 1.0, evaluate_both).is_some()
    }

    #[test]
    fn a_difference_counts_unless_rounding_explains_it() {
        let close = [1.0, 1.0 + 1e-15];
        assert!(is_different(false, close, close), "nothing was rounded");
        assert!(!is_different(true, close, close));
        assert!(is_different(true, [1.0, 2.0], [1.0 + 1e-15, 2.0]));
        assert!(!is_different(true, [0.0, 1e5], [1e5, 1e5]), "rounding crossed a threshold");
        assert!(!is_different(false, [0.0, -0.0], [0.0, -0.0]));
        assert!(!is_different(false, [f64::NAN; 2], close));
    }
}
