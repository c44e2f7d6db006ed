//! Values that a stored trace, finding or seed does not hold, and that each release must compute
//! as the first one did. A difference here breaks users' replays: restore the computation.

use std::fmt::Debug;

use jitter_config::Strategy::*;
use jitter_core::collectives::draw_operand_order;
use jitter_core::strategy::{DecisionPoint, create_strategy};
use jitter_trace::{CallPoint, DecisionKind, Rank, hash_words};

const SEEDS: [u64; 6] = [0, 1, 7, 1000, 1 << 32, u64::MAX];
const GOLDEN_DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/stored/golden");

/// Checks the line that `compute` returns for each seed against the golden file `name`.
#[track_caller]
fn assert_golden<T: Debug>(name: &str, compute: impl Fn(u64) -> T) {
    let actual = SEEDS.map(|seed| format!("{seed}: {:?}\n", compute(seed))).concat();
    assert_eq!(actual, std::fs::read_to_string(format!("{GOLDEN_DIRECTORY}/{name}.txt")).unwrap());
}

#[test]
fn the_order_of_operands_is_stable() {
    assert_golden("operands", |seed| {
        [1, 2, 3, 5, 16, 40].map(|size| draw_operand_order(seed, size))
    });
    assert_golden("many-operands", |seed| {
        hash_words(draw_operand_order(seed, 100_000).into_iter().map(u64::from))
    });
}

#[test]
fn the_picks_of_each_strategy_are_stable() {
    let list_picks = |name, seed| {
        let mut strategy = create_strategy(name, seed, Rank(0), 8).unwrap();
        let mut candidates = vec![3, 1, 7, 2, 6, 4, 5];
        let pick_next = |occurrence| {
            let point = CallPoint { occurrence, ..CallPoint::default() };
            let decision =
                DecisionPoint { kind: DecisionKind::Match, point, candidates: &candidates };
            candidates.remove(strategy.pick_candidate(&decision))
        };
        (0..7).map(pick_next).collect::<Vec<_>>()
    };
    assert_golden("picks", |seed| {
        [Enumerate, Random, Pct, StarveSource, StarveRank, Reverse]
            .map(|name| list_picks(name, seed))
    });
}
