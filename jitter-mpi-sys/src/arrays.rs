//! Bounds-checked views of arrays whose element size depends on the ABI.
//!
//! The MPI writes through the same pointers, so a view is shared and mutable, like a `&[Cell]`.

use std::marker::PhantomData;
use std::ptr::NonNull;

use crate::abi::get_abi;
use crate::handle::{Handle, MpiResult, RawArgument, to_result, to_return_value};

/// An array of handles, or a single one.
#[derive(Clone, Copy)]
pub struct HandleArray<'a, H> {
    start: NonNull<H>,
    length: usize,
    /// Whether an element is a word, not an `int`.
    is_wide: bool,
    lifetime: PhantomData<&'a ()>,
}

// SAFETY: a view and its copies belong to one MPI call, which only one thread executes.
unsafe impl<H> Send for HandleArray<'_, H> {}

impl<'a, H: Handle> HandleArray<'a, H> {
    /// `None` if `start` is null.
    ///
    /// # Safety
    /// Any other `start` must point to `length` writable handles for `'a`.
    #[inline(always)]
    pub unsafe fn from_raw_parts(start: *mut H, length: usize) -> Option<Self> {
        let is_wide = get_abi().handle_size == size_of::<RawArgument>();
        Some(Self { start: NonNull::new(start)?, length, is_wide, lifetime: PhantomData })
    }

    /// An array in `storage`, with one element for each word. Set an element before reading it.
    #[inline(always)]
    pub fn from_storage(storage: &'a mut [RawArgument]) -> Self {
        // SAFETY: no handle is larger than a word, and a slice is never null.
        unsafe {
            Self::from_raw_parts(storage.as_mut_ptr().cast(), storage.len()).unwrap_unchecked()
        }
    }

    /// The argument for an MPI function.
    #[inline(always)]
    pub fn as_ptr(self) -> *mut H {
        self.start.as_ptr()
    }

    /// The number of handles.
    #[inline(always)]
    pub fn len(self) -> usize {
        self.length
    }

    /// Whether the array has no handle.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.length == 0
    }

    /// The array that consists of the handle at `index`.
    #[inline(always)]
    pub fn select(self, index: usize) -> Self {
        assert!(index < self.length);
        // SAFETY: the index is in bounds.
        let start = unsafe { self.start.byte_add(index * if self.is_wide { 8 } else { 4 }) };
        Self { start, length: 1, ..self }
    }

    /// Reads the handle at `index`.
    #[inline(always)]
    pub fn get(self, index: usize) -> H {
        assert!(index < self.length);
        // SAFETY: the index is in bounds, and the array holds handles of this type.
        unsafe {
            H::from_raw(match self.is_wide {
                true => self.start.cast::<RawArgument>().add(index).read(),
                false => self.start.cast::<u32>().add(index).read() as RawArgument,
            })
        }
    }

    /// Writes the handle at `index`.
    #[inline(always)]
    pub fn set(self, index: usize, handle: H) {
        assert!(index < self.length);
        // SAFETY: the index is in bounds.
        unsafe {
            match self.is_wide {
                true => self.start.cast::<RawArgument>().add(index).write(handle.to_raw()),
                false => self.start.cast::<u32>().add(index).write(handle.to_raw() as u32),
            }
        }
    }
}

/// Storage for the `MPI_Status` of any ABI.
pub type RawStatus = [u64; 4];

/// An array of statuses, or a single one.
#[derive(Clone, Copy)]
pub struct StatusArray<'a> {
    start: NonNull<RawStatus>,
    length: usize,
    lifetime: PhantomData<&'a ()>,
}

// SAFETY: as for `HandleArray`.
unsafe impl Send for StatusArray<'_> {}

/// The public fields of an `MPI_Status`, which are adjacent in every ABI.
#[repr(C)]
struct PublicFields {
    source: i32,
    tag: i32,
    error: i32,
}

impl<'a> StatusArray<'a> {
    /// `None` if `start` is null.
    ///
    /// # Safety
    /// Any other `start` must point to `length` writable statuses for `'a`.
    #[inline(always)]
    pub unsafe fn from_raw_parts(start: *mut RawStatus, length: usize) -> Option<Self> {
        Some(Self { start: NonNull::new(start)?, length, lifetime: PhantomData })
    }

    /// An array in `storage`.
    #[inline(always)]
    pub fn from_storage(storage: &'a mut [RawStatus]) -> Self {
        Self { length: storage.len(), start: NonNull::from(storage).cast(), lifetime: PhantomData }
    }

    /// The argument for an MPI function.
    #[inline(always)]
    pub fn as_ptr(self) -> *mut RawStatus {
        self.start.as_ptr()
    }

    /// The argument for `statuses`, where `None` is `MPI_STATUS_IGNORE`.
    #[inline(always)]
    pub fn as_ptr_or_ignore(statuses: Option<Self>) -> *mut RawStatus {
        statuses.map_or(get_abi().status_ignore as *mut RawStatus, Self::as_ptr)
    }

    /// Whether the MPI can write `count` statuses here.
    #[inline(always)]
    pub fn has_capacity(self, count: usize) -> bool {
        count <= self.length
    }

    /// The array that consists of the status at `index`.
    #[inline(always)]
    pub fn select(self, index: usize) -> Self {
        assert!(index < self.length);
        // SAFETY: the index is in bounds.
        let start = unsafe { self.start.byte_add(index * get_abi().status_size) };
        Self { start, length: 1, ..self }
    }

    #[inline(always)]
    fn get_public_fields(self) -> *mut PublicFields {
        self.select(0).as_ptr().wrapping_byte_add(get_abi().status_source_offset).cast()
    }

    /// `MPI_SOURCE` and `MPI_TAG` of the first status.
    #[inline(always)]
    pub fn get_source_and_tag(self) -> (i32, i32) {
        // SAFETY: the pointer is inside the status.
        let fields = unsafe { self.get_public_fields().read() };
        (fields.source, fields.tag)
    }

    /// `MPI_ERROR` of the first status.
    pub fn get_error(self) -> MpiResult {
        // SAFETY: the pointer is inside the status.
        to_result(unsafe { (*self.get_public_fields()).error })
    }

    /// Sets `MPI_ERROR` of the first status.
    pub fn set_error(self, result: MpiResult) {
        // SAFETY: the pointer is inside the status.
        unsafe { (*self.get_public_fields()).error = to_return_value(result) };
    }

    /// Exchanges two statuses.
    pub fn swap(self, first_index: usize, second_index: usize) {
        let [first, second] =
            [first_index, second_index].map(|index| self.select(index).as_ptr().cast::<u8>());
        if first != second {
            // SAFETY: they are different statuses of one array.
            unsafe { std::ptr::swap_nonoverlapping(first, second, get_abi().status_size) };
        }
    }
}
