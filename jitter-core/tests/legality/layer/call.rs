//! One call of the program, as the core passes it back to the backend.

use jitter_core::backend::{Caller, MpiResult};

use crate::simulator::{Requests, Statuses};
use crate::types::{Collective, Communicator, Envelope};

/// Each thread has one call site for each function.
#[derive(Clone, Copy, PartialEq)]
pub struct Site {
    pub function_name: &'static str,
    pub thread_index: usize,
}

impl Caller for Site {
    fn get_function_name(self) -> &'static str {
        self.function_name
    }

    fn get_function_index(self) -> u32 {
        self.thread_index as u32
    }

    /// It matters only for calls from Python, which are not simulated.
    fn moves_message(self) -> bool {
        false
    }
}

/// The arguments that the core has replaced in a call that it passes on.
#[derive(Clone, Copy, Default)]
pub struct Replacements<'a> {
    pub envelope: Option<Envelope>,
    pub status: Option<Statuses<'a>>,
    pub requests: Option<Requests<'a>>,
    pub operand: Option<u64>,
}

/// Makes the program's call on the MPI itself.
pub type NativeCall<'a> = dyn Fn(Replacements) -> MpiResult + 'a;

pub struct Call {
    pub site: Site,
    pub collective: Option<(Collective, Communicator)>,
    native: &'static NativeCall<'static>,
}

// SAFETY: every simulated thread of a schedule runs on one thread of the test.
unsafe impl Sync for Call {}

impl Call {
    /// Runs `action` with a call that borrows `native`, although `Call` has no lifetime.
    pub fn with_native<T>(
        site: Site,
        collective: Option<(Collective, Communicator)>,
        native: &NativeCall,
        action: impl FnOnce(&Self) -> T,
    ) -> T {
        // SAFETY: the field is private, and the call is dropped before the borrow of `native` ends.
        let native =
            unsafe { std::mem::transmute::<&NativeCall, &'static NativeCall<'static>>(native) };
        action(&Self { site, collective, native })
    }

    pub fn forward(&self, replacements: Replacements) -> MpiResult {
        (self.native)(replacements)
    }
}
