//! Message buffers. One may be device memory, so only the MPI reads or writes it.

use std::ffi::c_void;
use std::ops::Range;

use memmap2::{MmapMut, MmapOptions};

use crate::abi::get_abi;
use crate::functions;
use crate::handle::{Count, Datatype};

/// An address, a count and a datatype. The default has no elements.
#[derive(Clone, Copy, Default)]
pub struct Buffer {
    address: usize,
    count: Count,
    datatype: Datatype,
}

impl Buffer {
    /// # Safety
    /// The memory must be valid whenever the buffer is packed or given to the MPI.
    #[inline(always)]
    pub unsafe fn new(address: *mut c_void, count: Count, datatype: Datatype) -> Self {
        Self { address: address as usize, count, datatype }
    }

    /// `bytes` as `MPI_PACKED`, which any receive of the right signature accepts (MPI 4.1, 5.2).
    ///
    /// # Safety
    /// As for [`Buffer::new`]. The MPI may only read the buffer.
    pub unsafe fn from_packed(bytes: &[u8]) -> Self {
        let count = Count::from(bytes.len() as i32);
        Self { address: bytes.as_ptr() as usize, count, datatype: get_abi().packed }
    }

    /// A buffer of no bytes that the MPI accepts.
    #[inline]
    pub fn empty() -> Self {
        // SAFETY: there is no memory.
        unsafe { Self::from_packed(&[]) }
    }

    /// The address, which is null for `MPI_BOTTOM`.
    #[inline(always)]
    pub fn address(&self) -> *mut c_void {
        self.address as *mut c_void
    }

    /// The number of elements.
    #[inline(always)]
    pub fn count(&self) -> Count {
        self.count
    }

    /// The type of the elements.
    #[inline(always)]
    pub fn datatype(&self) -> Datatype {
        self.datatype
    }

    /// The bytes of data. The MPI must have accepted the datatype.
    #[inline]
    pub fn get_byte_count(&self) -> u64 {
        match self.count.value {
            ..=0 => 0,
            count => count.saturating_mul(self.datatype.get_size()).max(0) as u64,
        }
    }

    /// The elements at `indices`.
    pub fn slice(&self, indices: Range<i64>) -> Self {
        assert!(0 <= indices.start && indices.end <= self.count.value);
        let offset =
            if indices.start == 0 { 0 } else { indices.start * self.datatype.get_extent() };
        let count = Count { value: indices.end - indices.start, ..self.count };
        Self { address: self.address.wrapping_add_signed(offset as isize), count, ..*self }
    }

    /// The addresses from the first byte of data to the end of the last.
    pub fn get_span(&self) -> Range<usize> {
        let bounds = self.datatype.get_true_bounds();
        let last_offset = (self.count.value - 1) * self.datatype.get_extent();
        let to_address = |offset: i64| self.address.wrapping_add_signed(offset as isize);
        to_address(bounds.start + last_offset.min(0))..to_address(bounds.end + last_offset.max(0))
    }

    /// Appends the data, which must be less than 2 GiB, to `packed`.
    pub fn pack(&self, packed: &mut Vec<u8>) {
        let (count, world) = (self.count.value as i32, get_abi().comm_world);
        if count == 0 {
            return;
        }
        let (start, mut capacity, mut length) = (packed.len(), 0, 0);
        // SAFETY: the input is valid by construction, and the output has `capacity` bytes.
        unsafe {
            _ = functions::Pack_size(count, self.datatype, world, &mut capacity);
            packed.resize(start + capacity.max(1) as usize, 0);
            let (input, output) = (self.address(), packed[start..].as_mut_ptr().cast());
            _ = functions::Pack(input, count, self.datatype, output, capacity, &mut length, world);
        }
        packed.truncate(start + length as usize);
    }
}

/// A buffer in an anonymous mapping, whose pages are committed only when they are touched.
pub struct MappedBuffer {
    _memory: MmapMut,
    buffer: Buffer,
}

impl MappedBuffer {
    /// A zeroed buffer with the count and datatype of `model`, which is not empty.
    pub fn allocate_like(model: &Buffer) -> Option<Self> {
        const ALIGNMENT: usize = 64;
        let (extent, bounds) = (model.datatype.get_extent(), model.datatype.get_true_bounds());
        let last_offset = (model.count.value - 1).checked_mul(extent)?;
        let prefix = ALIGNMENT as i64 - bounds.start.min(0) - last_offset.min(0);
        let prefix = usize::try_from(prefix).ok()?.next_multiple_of(ALIGNMENT);
        // One more extent lets an operation touch the padding of the last element.
        let suffix = (bounds.end + extent.abs()).max(0).checked_add(last_offset.max(0))?;
        let length = prefix.checked_add(usize::try_from(suffix).ok()?)?;
        let mut memory = MmapOptions::new().len(length).no_reserve_swap().map_anon().ok()?;
        let buffer = Buffer { address: memory.as_mut_ptr() as usize + prefix, ..*model };
        Some(Self { _memory: memory, buffer })
    }

    /// The buffer, which must not be used after `self` is dropped.
    pub fn buffer(&self) -> &Buffer {
        &self.buffer
    }
}
