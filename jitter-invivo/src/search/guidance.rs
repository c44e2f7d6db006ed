//! Comparison-guided mutation: changes a list until a comparison has a new outcome.

use std::cmp::Ordering;

use rand::RngExt;
use rand::seq::IteratorRandom;
use rustc_hash::{FxHashMap, FxHashSet};

use super::field::{Field, Number};
use super::generator::ListGenerator;
use super::reducer::{Comparison, Reducer};

/// Coverage distinguishes an outcome that one call has once, twice, and this often or more.
const MAX_HIT_COUNT: u8 = 3;
/// The differences between a comparison's operands to aim for. Equality is the hardest to hit.
const TARGET_DIFFERENCES: [i128; 4] = [0, 0, -1, 1];
/// The steps over which a slope is measured. The second has many divisors, to pass a division.
const SLOPE_STEPS: [i128; 2] = [1, 5040];

/// The second operand minus the first.
fn subtract_operands(comparison: &Comparison) -> Number {
    match comparison.operands {
        [Number::Integer(first), Number::Integer(second)] => Number::Integer(second - first),
        [first, second] => Number::Float(second.to_float() - first.to_float()),
    }
}

/// A comparison instruction, with the list that came closest to making its operands equal.
struct Target {
    location: u64,
    closest_list: Vec<u8>,
    distance: f64,
    /// Whether the difference of its operands has been negative, zero and positive.
    seen_outcomes: [bool; 3],
    attempt_count: u32,
}

/// The coverage of the reducer's comparisons so far.
#[derive(Default)]
pub struct ComparisonCoverage {
    /// In order of first execution, which unlike their addresses is the same in every launch.
    targets: Vec<Target>,
    target_indices: FxHashMap<u64, usize>,
    /// A target's index, an outcome, and how often one call had that outcome.
    covered: FxHashSet<(usize, Ordering, u8)>,
}

impl ComparisonCoverage {
    /// Records the `comparisons` of a call on `list`. Returns whether they add coverage.
    pub fn record_call(
        &mut self,
        list: &[u8],
        comparisons: &[Comparison],
        generator: &mut ListGenerator,
    ) -> bool {
        let mut hit_counts = FxHashMap::default();
        let mut adds_coverage = false;
        for comparison in comparisons {
            let index = *self.target_indices.entry(comparison.location).or_insert_with(|| {
                if comparison.has_constant {
                    generator.add_constant(comparison.operands[0]);
                }
                self.targets.push(Target {
                    location: comparison.location,
                    closest_list: list.to_vec(),
                    distance: f64::INFINITY,
                    seen_outcomes: [false; 3],
                    attempt_count: 0,
                });
                self.targets.len() - 1
            });
            let difference = subtract_operands(comparison).to_float();
            let outcome = difference.partial_cmp(&0.0).unwrap_or(Ordering::Less);
            let hit_count: &mut u8 = hit_counts.entry((index, outcome)).or_default();
            if *hit_count < MAX_HIT_COUNT {
                *hit_count += 1;
                adds_coverage |= self.covered.insert((index, outcome, *hit_count));
            }
            let target = &mut self.targets[index];
            target.seen_outcomes[(outcome as i8 + 1) as usize] = true;
            let distance = difference.abs();
            if distance < target.distance
                || (distance == target.distance && target.closest_list.len() < list.len())
            {
                target.closest_list = list.to_vec();
                target.distance = distance;
            }
        }
        adds_coverage
    }

    /// Lists that may give a new outcome to the least attempted comparison that lacks one.
    pub fn propose_lists(
        &mut self,
        generator: &mut ListGenerator,
        reducer: &mut impl Reducer,
    ) -> Vec<Vec<u8>> {
        let open_targets =
            self.targets.iter_mut().filter(|target| target.seen_outcomes.contains(&false));
        let Some(target) = open_targets.min_by_key(|target| target.attempt_count) else {
            return Vec::new();
        };
        target.attempt_count += 1;
        let mut list = target.closest_list.clone();
        if generator.rng.random_ratio(1, 4) {
            generator.mutate_list(&mut list);
        }
        let executions = trace_location(reducer, &list, target.location).enumerate();
        let Some((occurrence, comparison)) = executions.choose(&mut generator.rng) else {
            return Vec::new();
        };
        let target_difference =
            TARGET_DIFFERENCES[generator.rng.random_range(0..TARGET_DIFFERENCES.len())];
        let variable_index = usize::from(comparison.has_constant || generator.rng.random());
        let constraint = Constraint {
            list,
            comparison,
            occurrence,
            target_difference,
            current_operand: comparison.operands[variable_index],
            target_operand: comparison.operands[1 - variable_index]
                + Number::Integer(target_difference),
        };
        let mut lists = Vec::from_iter(constraint.solve_by_substitution(generator));
        lists.extend(constraint.solve_by_slope(generator.choose_field(&constraint.list), reducer));
        lists
    }
}

fn trace_location(
    reducer: &mut impl Reducer,
    list: &[u8],
    location: u64,
) -> impl Iterator<Item = Comparison> {
    let comparisons = reducer.trace_comparisons(list);
    comparisons.into_iter().filter(move |comparison| comparison.location == location)
}

/// One execution of a comparison on `list`, and the operands that it should have.
struct Constraint {
    list: Vec<u8>,
    comparison: Comparison,
    /// The index of this execution among those of the same instruction.
    occurrence: usize,
    target_difference: i128,
    /// The operand to change, and the value that it should have.
    current_operand: Number,
    target_operand: Number,
}

impl Constraint {
    /// If the operand is the value of a field, stores the target operand in that field.
    fn solve_by_substitution(&self, generator: &mut ListGenerator) -> Option<Vec<u8>> {
        let holds_operand =
            |field: &Field| match (field.read_number(&self.list), self.current_operand) {
                (Some(Number::Integer(value)), Number::Integer(operand)) => {
                    (value ^ operand) << (128 - 8 * field.size.min(self.comparison.size)) == 0
                }
                (value, operand) => value == Some(operand),
            };
        let element = generator.element;
        let fields = (0..self.list.len()).step_by(element.size).flat_map(|element_offset| {
            element.fields.iter().map(move |field| field.offset_by(element_offset))
        });
        let field = fields.filter(holds_operand).choose(&mut generator.rng)?;
        Some(field.copy_with_number(&self.list, self.target_operand))
    }

    /// Assumes that the difference of the operands is linear in `field`, and measures its slope.
    /// For integers, also proposes the solutions for wrapping arithmetic and for an exclusive or.
    fn solve_by_slope(&self, field: Field, reducer: &mut impl Reducer) -> Vec<Vec<u8>> {
        let Some(old_value) = field.read_number(&self.list) else { return Vec::new() };
        let old_difference = subtract_operands(&self.comparison);
        let required_change = self.target_difference as f64 - old_difference.to_float();
        for step in SLOPE_STEPS {
            let stepped_list =
                field.copy_with_number(&self.list, old_value + Number::Integer(step));
            let mut executions = trace_location(reducer, &stepped_list, self.comparison.location);
            let Some(comparison) = executions.nth(self.occurrence) else { continue };
            let new_difference = subtract_operands(&comparison);
            let change = new_difference.to_float() - old_difference.to_float();
            if change == 0.0 {
                continue;
            }
            let mut values =
                vec![old_value + Number::Float(required_change / change * step as f64)];
            if step == 1
                && let Number::Integer(old_value) = old_value
                && let Number::Integer(old_difference) = old_difference
                && let Number::Integer(new_difference) = new_difference
            {
                let slope = new_difference - old_difference;
                let increment = divide_wrapping(self.target_difference - old_difference, slope);
                let mask = self.current_operand.to_integer() ^ self.target_operand.to_integer();
                values.extend(
                    [old_value.wrapping_add(increment), old_value ^ mask].map(Number::Integer),
                );
            }
            return values
                .into_iter()
                .map(|value| field.copy_with_number(&self.list, value))
                .collect();
        }
        Vec::new()
    }
}

/// A quotient with `divisor * quotient == dividend` in wrapping arithmetic, if one exists.
fn divide_wrapping(dividend: i128, divisor: i128) -> i128 {
    let shift = divisor.trailing_zeros().min(127);
    let odd_factor = divisor >> shift;
    // Each Newton step doubles the number of correct bits of the inverse, starting from 3.
    let inverse = (0..6).fold(odd_factor, |inverse: i128, _| {
        inverse.wrapping_mul(2_i128.wrapping_sub(odd_factor.wrapping_mul(inverse)))
    });
    (dividend >> shift).wrapping_mul(inverse)
}
