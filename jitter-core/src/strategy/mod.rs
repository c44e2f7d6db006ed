//! How a decision picks among its candidates. Each strategy has one file.

mod enumerate;
mod interface;
mod pct;
mod random;
mod reverse;
mod starve;

pub use interface::{DecisionPoint, Strategy};
use jitter_config::Strategy as StrategyName;
use jitter_trace::{Rank, SeededRng};

/// The strategy called `name`, for one rank of a job. `native` has none.
pub fn create_strategy(
    name: StrategyName,
    seed: u64,
    rank: Rank,
    world_size: u32,
) -> Option<Box<dyn Strategy>> {
    let create_starve = || starve::Starve::new(seed, rank, world_size);
    Some(match name {
        StrategyName::Enumerate => Box::new(enumerate::Enumerate::new(seed, rank)),
        StrategyName::Random => Box::new(random::Random { rng: SeededRng(seed), rank }),
        StrategyName::Pct => Box::new(pct::Pct::new(SeededRng(seed), rank)),
        StrategyName::StarveSource => Box::new(create_starve()),
        StrategyName::StarveRank => Box::new(create_starve().with_slow_sends()),
        StrategyName::Reverse => Box::new(reverse::Reverse),
        StrategyName::Native => return None,
    })
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::ops::Range;

    use jitter_config::Strategy::*;
    use jitter_trace::{CallPoint, DecisionKind};

    use super::*;

    /// The order in which `rank` receives from `sources` when all are ready.
    fn get_order(name: StrategyName, seed: u64, rank: u32, sources: &[u32]) -> Vec<u32> {
        let mut strategy = create_strategy(name, seed, Rank(rank), 8).unwrap();
        let mut remaining = sources.to_vec();
        let pick_next = |occurrence| {
            let point = CallPoint { occurrence, ..CallPoint::default() };
            let decision =
                DecisionPoint { kind: DecisionKind::Match, point, candidates: &remaining };
            remaining.remove(strategy.pick_candidate(&decision))
        };
        (0..sources.len() as u64).map(pick_next).collect()
    }

    fn count_orders(name: StrategyName, seeds: Range<u64>, rank: u32, sources: &[u32]) -> usize {
        seeds.map(|seed| get_order(name, seed, rank, sources)).collect::<HashSet<_>>().len()
    }

    #[test]
    fn factorial_many_seeds_cover_every_order() {
        assert_eq!(count_orders(Enumerate, 0..24, 0, &[1, 2, 3, 4]), 24);
        assert_eq!(count_orders(Enumerate, 1001..1025, 0, &[7, 2, 5, 4]), 24);
        assert_eq!(count_orders(Enumerate, 0..120, 3, &[0, 1, 2, 4, 5]), 120);
        assert_eq!(count_orders(Enumerate, 48..72, 6, &[1, 2, 3, 4]), 24);
    }

    #[test]
    fn an_enumerated_order_does_not_depend_on_arrival() {
        let get_order = |sources| get_order(Enumerate, 17, 0, sources);
        assert_eq!(get_order(&[1, 2, 3, 4]), get_order(&[4, 1, 3, 2]));
    }

    #[test]
    fn the_orders_of_two_receivers_are_independent() {
        let get_orders = |seed| [0, 1].map(|rank| get_order(Enumerate, seed, rank, &[2, 3]));
        assert_eq!((0..16).map(get_orders).collect::<HashSet<_>>().len(), 4);
    }

    #[test]
    fn random_strategies_reach_every_order() {
        assert_eq!(count_orders(Random, 0..400, 0, &[1, 2, 3, 4]), 24);
        assert_eq!(count_orders(Pct, 0..400, 0, &[1, 2, 3, 4]), 24);
    }

    #[test]
    fn consecutive_seeds_starve_each_source() {
        let get_last = |seed| get_order(StarveSource, seed, 0, &[1, 2, 3, 4])[3];
        assert_eq!((1..5).map(get_last).collect::<Vec<_>>(), [1, 2, 3, 4]);
        assert!(create_strategy(StarveRank, 3, Rank(3), 8).unwrap().slows_own_sends());
        assert!(!create_strategy(StarveRank, 3, Rank(2), 8).unwrap().slows_own_sends());
    }

    #[test]
    fn reverse_takes_the_latest_first() {
        assert_eq!(get_order(Reverse, 0, 0, &[2, 4, 1]), [1, 4, 2]);
    }
}
