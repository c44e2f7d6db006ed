//! Walks the stack, and finds the slot in which each return address is stored.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};

const MAX_FRAMES: usize = 24;
/// A frame is searched for its return address only this far from its top.
const MAX_SEARCHED_WORDS: usize = 1 << 14;
const URC_NO_REASON: c_int = 0;
const URC_END_OF_STACK: c_int = 5;

/// A return address, and the address of the stack slot that holds it, or 0 if that is unknown.
#[derive(Clone, Copy)]
pub struct ReturnAddress {
    pub address: usize,
    pub slot: usize,
}

impl ReturnAddress {
    /// Whether the slot still holds the address.
    ///
    /// # Safety
    /// The slot must be known, and the stack pointer as it was when the slot was found.
    #[inline]
    pub unsafe fn is_on_stack(&self) -> bool {
        // SAFETY: the slot is above the stack pointer, and so mapped.
        unsafe { (self.slot as *const usize).read_volatile() == self.address }
    }
}

struct Walk {
    first_address: usize,
    frames: Vec<ReturnAddress>,
    /// The canonical frame address of the previous frame.
    frame_bottom: usize,
}

unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        walk: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIP(context: *mut c_void) -> usize;
    fn _Unwind_GetCFA(context: *mut c_void) -> usize;
}

unsafe extern "C" fn visit_frame(context: *mut c_void, walk: *mut c_void) -> c_int {
    // SAFETY: the unwinder passes its context, and the walk from `list_return_addresses`. The words
    // between two canonical frame addresses are live stack.
    unsafe {
        let walk = &mut *walk.cast::<Walk>();
        let (address, frame_top) = (_Unwind_GetIP(context), _Unwind_GetCFA(context));
        if address == walk.first_address || !walk.frames.is_empty() {
            let slots = (walk.frame_bottom..frame_top).step_by(size_of::<usize>()).rev();
            let frame = (slots.take(MAX_SEARCHED_WORDS))
                .map(|slot| ReturnAddress { address, slot })
                .find(|frame| frame.is_on_stack());
            walk.frames.push(frame.unwrap_or(ReturnAddress { address, slot: 0 }));
        }
        walk.frame_bottom = frame_top;
        if walk.frames.len() < MAX_FRAMES { URC_NO_REASON } else { URC_END_OF_STACK }
    }
}

/// The return addresses from `first_address` outwards.
pub fn list_return_addresses(first_address: usize) -> Vec<ReturnAddress> {
    let mut walk = Walk { first_address, frames: Vec::new(), frame_bottom: usize::MAX };
    // SAFETY: the callback casts the pointer back to its type.
    unsafe { _Unwind_Backtrace(visit_frame, (&raw mut walk).cast()) };
    if walk.frames.is_empty() {
        walk.frames.push(ReturnAddress { address: first_address, slot: 0 });
    }
    walk.frames
}
