//! Arrays in the layout of the MPI's ABI. A view is shared and mutable, like a `&[Cell]`.

use super::types::MpiResult;

/// Storage for one request handle of any ABI.
pub type RawHandle = usize;
/// Storage for one status of any ABI.
pub type RawStatus = [u64; 4];

/// An array of request handles `R`, or a single one.
pub trait RequestArray<R>: Copy + Send {
    /// The number of handles.
    fn len(self) -> usize;

    /// Whether the array has no handle.
    fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// Reads the handle at `index`.
    fn get(self, index: usize) -> R;

    /// Writes the handle at `index`.
    fn set(self, index: usize, request: R);

    /// The array that consists of the handle at `index`.
    fn select(self, index: usize) -> Self;

    /// The handles in order.
    #[inline(always)]
    fn iter(self) -> impl Iterator<Item = R> {
        (0..self.len()).map(move |index| self.get(index))
    }
}

/// An array of statuses, or a single one.
pub trait StatusArray: Copy + Send {
    /// The array that consists of the status at `index`.
    fn select(self, index: usize) -> Self;

    /// `MPI_SOURCE` and `MPI_TAG` of the first status.
    fn get_source_and_tag(self) -> (i32, i32);

    /// `MPI_ERROR` of the first status.
    fn get_error(self) -> MpiResult;

    /// Sets `MPI_ERROR` of the first status.
    fn set_error(self, result: MpiResult);

    /// `MPI_Test_cancelled` of the first status.
    fn is_cancelled(self) -> bool;

    /// Exchanges two statuses.
    fn swap(self, first_index: usize, second_index: usize);
}
