//! Minimizes a failing program while it still violates the same rule.

use std::ops::Range;
use std::time::Instant;

use anyhow::Result;

use crate::generate::{CallPreferences, Plan, PlanItem, TestCase};

/// Each pass returns the candidates that are one reduction away from a plan.
const PASSES: [fn(&Plan) -> Vec<Plan>; 2] = [remove_items, simplify_items];

/// Each function resets some of the preferences to their simplest value.
const SIMPLIFICATIONS: &[fn(&mut CallPreferences)] = &[
    |preferences| *preferences = CallPreferences::default(),
    |preferences| preferences.early_poll = Default::default(),
    |preferences| preferences.padding = Default::default(),
    |preferences| preferences.datatype_kind = Default::default(),
    |preferences| preferences.count_type = Default::default(),
    |preferences| preferences.status_use = Default::default(),
    |preferences| preferences.completion_call = Default::default(),
    |preferences| preferences.send_mode = Default::default(),
    |preferences| {
        preferences.send_call = Default::default();
        preferences.pairing = Default::default();
    },
    |preferences| preferences.receive_call = Default::default(),
    |preferences| preferences.receive_tag = Default::default(),
    |preferences| preferences.receive_source = Default::default(),
    |preferences| preferences.completion_delay = 0,
];

/// Reduces `case` until no candidate fails, or until `deadline`. `find_failing` runs the
/// candidates and returns the index of one that fails.
pub(crate) fn shrink_case(
    mut case: TestCase,
    deadline: Instant,
    mut find_failing: impl FnMut(&[TestCase]) -> Result<Option<usize>>,
) -> Result<TestCase> {
    loop {
        let mut has_shrunk = false;
        for pass in PASSES {
            while Instant::now() < deadline {
                let mut candidates: Vec<_> =
                    pass(&case.plan).into_iter().map(TestCase::from_plan).collect();
                if candidates.is_empty() {
                    break;
                }
                let Some(index) = find_failing(&candidates)? else { break };
                case = candidates.swap_remove(index);
                has_shrunk = true;
            }
        }
        if !has_shrunk {
            return Ok(case);
        }
    }
}

/// Yields the halves of `0..length`, then its quarters, and so on down to single indices.
fn iter_chunks(length: usize) -> impl Iterator<Item = Range<usize>> {
    let sizes = std::iter::successors(Some(length), |&size| (size > 1).then(|| size.div_ceil(2)));
    sizes.skip(1).flat_map(move |size| {
        (0..length).step_by(size).map(move |start| start..length.min(start + size))
    })
}

fn remove_items(plan: &Plan) -> Vec<Plan> {
    let remove_chunk = |chunk| {
        let mut candidate = plan.clone();
        candidate.items.drain(chunk);
        candidate
    };
    iter_chunks(plan.items.len()).map(remove_chunk).collect()
}

fn simplify_items(plan: &Plan) -> Vec<Plan> {
    let mut candidates = Vec::new();
    let mut add_candidate = |range: Range<usize>, edit_item: &dyn Fn(&mut PlanItem)| {
        let mut candidate = plan.clone();
        candidate.items[range].iter_mut().for_each(edit_item);
        if candidate.items != plan.items {
            candidates.push(candidate);
        }
    };
    let all_items = 0..plan.items.len();
    add_candidate(all_items.clone(), &|item| {
        if let Some(transfer) = item.as_transfer_mut() {
            transfer.min_element_count = 1;
        }
    });
    let single_items = all_items.clone().map(|index| index..index + 1);
    for range in std::iter::once(all_items).chain(single_items) {
        for simplify in SIMPLIFICATIONS {
            add_candidate(range.clone(), &|item| simplify(&mut item.preferences));
            add_candidate(range.clone(), &|item| {
                if let Some(transfer) = item.as_transfer_mut() {
                    simplify(&mut transfer.receive_preferences);
                }
            });
        }
    }
    candidates
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rand::SeedableRng;

    use super::*;
    use crate::feature::SendMode;
    use crate::profile::Profile;
    use crate::program::Task;

    fn has_buffered_send(case: &TestCase) -> bool {
        let mut tasks = case.program.tasks.iter();
        tasks.any(|task| matches!(task, Task::Send(message) if message.mode == SendMode::Buffered))
    }

    #[test]
    fn shrinking_keeps_only_the_cause_of_the_failure() {
        let mut rng = rand_pcg::Pcg64::seed_from_u64(3);
        let original = std::iter::repeat_with(|| {
            TestCase::generate(&Profile::default(), 4, &mut rng).unwrap()
        })
        .find(|case| has_buffered_send(case) && case.plan.items.len() > 20)
        .unwrap();
        let deadline = Instant::now() + Duration::from_secs(60);
        let shrunk =
            shrink_case(original, deadline, |cases| Ok(cases.iter().position(has_buffered_send)))
                .unwrap();
        let [item] = &shrunk.plan.items[..] else { panic!("{:?}", shrunk.plan.items) };
        let CallPreferences { early_poll, completion_call, datatype_kind, .. } = item.preferences;
        assert_eq!((early_poll, completion_call, datatype_kind), Default::default());
        assert!(has_buffered_send(&shrunk));
    }

    #[test]
    fn chunks_halve_down_to_single_items() {
        assert_eq!(Vec::from_iter(iter_chunks(3)), [0..2, 2..3, 0..1, 1..2, 2..3]);
        assert_eq!(iter_chunks(1).count(), 0);
        assert_eq!(iter_chunks(0).count(), 0);
    }
}
