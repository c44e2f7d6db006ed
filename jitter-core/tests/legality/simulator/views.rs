//! Shared, mutable views of arrays of requests and statuses.

use std::cell::Cell;

use jitter_core::backend::{ErrorCode, MpiResult, RawHandle, RawStatus, RequestArray, StatusArray};

use crate::types::{Request, Status};

#[derive(Clone, Copy)]
pub struct Requests<'a>(&'a [Cell<RawHandle>]);

#[derive(Clone, Copy)]
pub struct Statuses<'a>(&'a [Cell<RawStatus>]);

// SAFETY: every simulated thread of a schedule runs on one thread of the test.
unsafe impl Send for Requests<'_> {}
// SAFETY: as above.
unsafe impl Send for Statuses<'_> {}

impl<'a> Requests<'a> {
    pub fn new(storage: &'a mut [RawHandle]) -> Self {
        Self(Cell::from_mut(storage).as_slice_of_cells())
    }
}

impl RequestArray<Request> for Requests<'_> {
    fn len(self) -> usize {
        self.0.len()
    }

    fn get(self, index: usize) -> Request {
        Request(self.0[index].get())
    }

    fn set(self, index: usize, request: Request) {
        self.0[index].set(request.0);
    }

    fn select(self, index: usize) -> Self {
        Self(&self.0[index..=index])
    }
}

impl<'a> Statuses<'a> {
    pub fn new(storage: &'a mut [RawStatus]) -> Self {
        Self(Cell::from_mut(storage).as_slice_of_cells())
    }

    pub fn read_status(self, index: usize) -> Status {
        let [source, tag, error, is_cancelled] = self.0[index].get().map(|word| word as i32);
        let result = ErrorCode::new(error).map_or(Ok(()), Err);
        Status { source, tag, result, is_cancelled: is_cancelled == 1 }
    }

    pub fn write_status(self, index: usize, Status { source, tag, result, is_cancelled }: Status) {
        let error = result.err().map_or(0, ErrorCode::get);
        self.0[index].set([source, tag, error, is_cancelled.into()].map(|word| word as u64));
    }
}

impl StatusArray for Statuses<'_> {
    fn select(self, index: usize) -> Self {
        Self(&self.0[index..=index])
    }

    fn get_source_and_tag(self) -> (i32, i32) {
        let Status { source, tag, .. } = self.read_status(0);
        (source, tag)
    }

    fn get_error(self) -> MpiResult {
        self.read_status(0).result
    }

    fn set_error(self, result: MpiResult) {
        self.write_status(0, Status { result, ..self.read_status(0) });
    }

    fn is_cancelled(self) -> bool {
        self.read_status(0).is_cancelled
    }

    fn swap(self, first_index: usize, second_index: usize) {
        self.0[first_index].swap(&self.0[second_index]);
    }
}
