//! A table with one value for each decision of a job.

use std::collections::BTreeMap;

use jitter_trace::{DecisionKind, DecisionKindMap, Rank};

/// An index further than this beyond the dense entries is stored sparsely, so that memory stays
/// proportional to the decisions recorded, whatever their indices.
const MAX_DENSE_GAP: usize = 256;

/// The entries of one rank and decision kind. `sparse` has precedence.
#[derive(Default)]
struct Column<T> {
    dense: Vec<T>,
    sparse: BTreeMap<usize, T>,
}

/// One `T` for each rank, decision kind and decision index. Missing entries are created on demand.
#[derive(Default)]
pub struct DecisionTable<T>(Vec<DecisionKindMap<Column<T>>>);

impl<T: Default> DecisionTable<T> {
    #[inline]
    pub fn get(&self, rank: Rank, kind: DecisionKind, index: u64) -> Option<&T> {
        let Column { dense, sparse } = &self.0.get(rank.as_usize())?[kind];
        sparse.get(&(index as usize)).or_else(|| dense.get(index as usize))
    }

    #[inline]
    pub fn get_or_insert_default(&mut self, rank: Rank, kind: DecisionKind, index: u64) -> &mut T {
        let Column { dense, sparse } = &mut get_or_grow(&mut self.0, rank.as_usize())[kind];
        let index = index as usize;
        if index > dense.len() + MAX_DENSE_GAP || sparse.contains_key(&index) {
            return sparse.entry(index).or_default();
        }
        get_or_grow(dense, index)
    }

    /// Every entry, and possibly some default values, in no particular order.
    pub fn values(&self) -> impl Iterator<Item = &T> {
        let columns = self.0.iter().flat_map(DecisionKindMap::values);
        columns.flat_map(|column| column.dense.iter().chain(column.sparse.values()))
    }
}

#[inline]
fn get_or_grow<T: Default>(values: &mut Vec<T>, index: usize) -> &mut T {
    if index >= values.len() {
        values.resize_with(index + 1, T::default);
    }
    &mut values[index]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distant_index_takes_one_entry_and_survives_dense_growth() {
        let (rank, kind) = (Rank(1), DecisionKind::Any);
        let mut table = DecisionTable::<u32>::default();
        *table.get_or_insert_default(rank, kind, 1000) = 7;
        assert_eq!(table.values().count(), 1);
        for index in 0..2000 {
            *table.get_or_insert_default(rank, kind, index) += 1;
        }
        assert_eq!(table.get(rank, kind, 999), Some(&1));
        assert_eq!(table.get(rank, kind, 1000), Some(&8));
        assert_eq!(table.values().sum::<u32>(), 2007);
    }
}
