//! Derived datatypes built from `MPI_INT`, and their type maps (MPI 4.1 §5.1).

use rand::{Rng, RngExt};
use serde::{Deserialize, Serialize};

use crate::id::define_id;

/// Derived types between `MPI_INT` and the resized type. `MAX_OBJECTS` in `c/runtime.h` bounds it.
const NESTED_TYPE_COUNT: usize = 2;

define_id! {
    /// An index into a program's datatypes.
    DatatypeId => Datatype
}

impl DatatypeId {
    pub const INT: Self = Self(0);
}

/// How a datatype is built. `base` is an earlier entry of the program's table.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Constructor {
    Int,
    Contiguous {
        #[serde(rename = "of")]
        base: DatatypeId,
        count: usize,
    },
    Vector {
        #[serde(rename = "of")]
        base: DatatypeId,
        count: usize,
        #[serde(rename = "length")]
        block_length: usize,
        stride: usize,
    },
    /// Two blocks. The second has displacement 0, so it precedes the first in memory.
    Indexed {
        #[serde(rename = "of")]
        base: DatatypeId,
        #[serde(rename = "length")]
        block_length: usize,
        #[serde(rename = "first_at")]
        first_displacement: usize,
    },
    /// One `base`, and one int at `int_offset`.
    Struct {
        #[serde(rename = "of")]
        base: DatatypeId,
        #[serde(rename = "int_at")]
        int_offset: usize,
    },
    Resized {
        #[serde(rename = "of")]
        base: DatatypeId,
        extent: usize,
    },
}

/// A datatype with lower bound 0. Offsets and extent are in ints.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Datatype {
    pub constructor: Constructor,
    pub offsets: Vec<usize>,
    pub extent: usize,
}

impl Datatype {
    /// Returns `MPI_INT`, then nested types, then a resized type. That one is last because its
    /// explicit bounds would propagate to any type built from it.
    pub fn sample_table(rng: &mut impl Rng) -> Vec<Datatype> {
        let mut table = vec![Datatype::new(Constructor::Int, &[])];
        for _ in 0..NESTED_TYPE_COUNT {
            let base = DatatypeId(rng.random_range(0..table.len()));
            let count = rng.random_range(1..=3);
            let block_length = rng.random_range(1..=2);
            let gap = rng.random_range(0..=2);
            let stride = block_length + gap;
            let constructor = match rng.random_range(0..4) {
                0 => Constructor::Contiguous { base, count },
                1 => Constructor::Vector { base, count, block_length, stride },
                2 => Constructor::Indexed { base, block_length, first_displacement: stride },
                _ => Constructor::Struct { base, int_offset: table[base].extent + gap },
            };
            table.push(Datatype::new(constructor, &table));
        }
        let base = DatatypeId(rng.random_range(0..table.len()));
        let extent = table[base].extent + rng.random_range(1..=3);
        table.push(Datatype::new(Constructor::Resized { base, extent }, &table));
        table
    }

    fn new(constructor: Constructor, table: &[Datatype]) -> Self {
        let offsets = match constructor {
            Constructor::Int => vec![0],
            Constructor::Contiguous { base, count } => table[base.0].lay_out_blocks([0], count),
            Constructor::Vector { base, count, block_length, stride } => {
                table[base.0].lay_out_blocks((0..count).map(|index| index * stride), block_length)
            }
            Constructor::Indexed { base, block_length, first_displacement } => {
                table[base.0].lay_out_blocks([first_displacement, 0], block_length)
            }
            Constructor::Struct { base, int_offset } => {
                [&table[base.0].offsets[..], &[int_offset]].concat()
            }
            Constructor::Resized { base, .. } => table[base.0].offsets.clone(),
        };
        let extent = match constructor {
            Constructor::Resized { extent, .. } => extent,
            _ => offsets.iter().max().map_or(0, |last| last + 1),
        };
        Self { constructor, offsets, extent }
    }

    /// Returns the offsets of blocks of this type. `displacements` are in units of its extent.
    fn lay_out_blocks(
        &self,
        displacements: impl IntoIterator<Item = usize>,
        block_length: usize,
    ) -> Vec<usize> {
        let block_starts = displacements.into_iter().map(|displacement| displacement * self.extent);
        block_starts
            .flat_map(|start| self.iter_offsets(block_length).map(move |offset| start + offset))
            .collect()
    }

    /// The number of ints in one item.
    pub fn element_count(&self) -> usize {
        self.offsets.len()
    }

    /// Iterates over the offsets of the ints in `item_count` items, in type map order.
    pub fn iter_offsets(&self, item_count: usize) -> impl Iterator<Item = usize> {
        (0..item_count).flat_map(move |item| {
            self.offsets.iter().map(move |offset| item * self.extent + offset)
        })
    }
}
