//! The layer's own calls on communicators and error handlers.

use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::abi::{UNDEFINED, get_abi};
use crate::arrays::{RawStatus, StatusArray};
use crate::buffer::Buffer;
use crate::datatype::read_object_name;
use crate::functions;
use crate::handle::{Communicator, ErrorHandler, Group, MpiResult};
use crate::library::Route::Pmpi;

/// Set by the handler of [`get_muting_handler`].
static HAS_MUTED_ERROR: AtomicBool = AtomicBool::new(false);

/// One of the groups of a communicator.
#[derive(Clone, Copy)]
pub enum GroupKind {
    /// The group of this rank.
    Local,
    /// The other group of an intercommunicator.
    Remote,
}

impl Communicator {
    /// The rank of this process in the local group.
    pub fn get_rank(self) -> u32 {
        let mut rank = 0;
        // SAFETY: the output is a local.
        _ = unsafe { functions::Comm_rank(self, &mut rank) };
        rank as u32
    }

    /// The size of the local group.
    pub fn get_size(self) -> u32 {
        let mut size = 0;
        // SAFETY: the output is a local.
        _ = unsafe { functions::Comm_size(self, &mut size) };
        size as u32
    }

    /// Whether it is an intercommunicator.
    pub fn is_inter(self) -> bool {
        let mut flag = 0;
        // SAFETY: the output is a local.
        _ = unsafe { functions::Comm_test_inter(self, &mut flag) };
        flag != 0
    }

    /// The name that `MPI_Comm_set_name` gave it.
    pub fn get_name(self) -> String {
        // SAFETY: the outputs are as `read_object_name` describes.
        read_object_name(|name, length| _ = unsafe { functions::Comm_get_name(self, name, length) })
    }

    /// The world rank of each member of a group, or `None` if a member is outside the world.
    pub fn list_world_ranks(self, kind: GroupKind) -> Option<Vec<u32>> {
        let (mut group, mut world, mut size) = (Group::default(), Group::default(), 0);
        // SAFETY: the outputs are locals, and both arrays have `size` elements.
        let world_ranks = unsafe {
            _ = match kind {
                GroupKind::Local => functions::Comm_group(self, &mut group),
                GroupKind::Remote => functions::Comm_remote_group(self, &mut group),
            };
            _ = functions::Comm_group(get_abi().comm_world, &mut world);
            _ = functions::Group_size(group, &mut size);
            let ranks: Vec<i32> = (0..size).collect();
            let mut world_ranks = vec![UNDEFINED; ranks.len()];
            let output = world_ranks.as_mut_ptr();
            _ = functions::Group_translate_ranks(group, size, ranks.as_ptr(), world, output);
            _ = functions::Group_free(&mut group);
            _ = functions::Group_free(&mut world);
            world_ranks
        };
        world_ranks.into_iter().map(|rank| rank.try_into().ok()).collect()
    }

    /// The source and tag of the first queued message that matches.
    #[inline]
    pub fn probe_message(self, source: i32, tag: i32) -> MpiResult<Option<(i32, i32)>> {
        let (mut flag, mut storage) = (0, [RawStatus::default()]);
        let status = StatusArray::from_storage(&mut storage);
        // SAFETY: the outputs are locals.
        unsafe { functions::Iprobe(Pmpi, source, tag, self, &mut flag, status.as_ptr())? };
        Ok((flag != 0).then(|| status.get_source_and_tag()))
    }

    /// A communicator of this rank alone, on which no error is fatal.
    pub fn create_private() -> Self {
        let mut communicator = Self::default();
        // SAFETY: the output is a local.
        _ = unsafe { functions::Comm_split(Pmpi, get_abi().comm_self, 0, 0, &mut communicator) };
        communicator.set_handler(get_muting_handler());
        communicator
    }

    /// Frees a communicator from [`Communicator::create_private`].
    pub fn free_private(mut self) {
        // SAFETY: the argument is a local.
        _ = unsafe { functions::Comm_free(Pmpi, &mut self) };
    }

    /// On a private communicator: whether the MPI accepts `buffer` and `tag` for a send.
    #[inline]
    pub fn accepts_send(self, buffer: &Buffer, tag: i32) -> bool {
        let (address, count, datatype) = (buffer.address(), buffer.count(), buffer.datatype());
        // SAFETY: a send to `MPI_PROC_NULL` accesses no memory.
        is_accepted(|| unsafe {
            functions::Send(Pmpi, address, count, datatype, get_abi().proc_null, tag, self)
        })
    }

    /// On a private communicator: whether the MPI accepts `buffer` and `tag` for a receive.
    #[inline]
    pub fn accepts_receive(self, buffer: &Buffer, tag: i32) -> bool {
        let (address, count, datatype) = (buffer.address(), buffer.count(), buffer.datatype());
        let (source, status) = (get_abi().proc_null, StatusArray::as_ptr_or_ignore(None));
        // SAFETY: a receive from `MPI_PROC_NULL` accesses no memory.
        is_accepted(|| unsafe {
            functions::Recv(Pmpi, address, count, datatype, source, tag, self, status)
        })
    }

    fn set_handler(self, handler: ErrorHandler) {
        // SAFETY: the function takes no pointer.
        _ = unsafe { functions::Comm_set_errhandler(Pmpi, self, handler) };
    }
}

/// The handler is consulted too, because MPICH 5 reports success once a handler has returned.
#[inline]
fn is_accepted(make_call: impl FnOnce() -> MpiResult) -> bool {
    HAS_MUTED_ERROR.store(false, Relaxed);
    make_call().is_ok() && !HAS_MUTED_ERROR.load(Relaxed)
}

/// An error handler that only sets a flag. `MPI_ERRORS_RETURN` cannot be used, because the
/// libraries of the standard ABI disagree on its value.
fn get_muting_handler() -> ErrorHandler {
    static HANDLER: OnceLock<ErrorHandler> = OnceLock::new();
    extern "C" fn record_error() {
        HAS_MUTED_ERROR.store(true, Relaxed);
    }
    *HANDLER.get_or_init(|| {
        let (function, mut handler) = (record_error as *const c_void, ErrorHandler::default());
        // SAFETY: the function ignores its arguments, and the output is a local.
        _ = unsafe { functions::Comm_create_errhandler(Pmpi, function, &mut handler) };
        handler
    })
}

/// Runs `action` while no error on `communicators` reaches the program's handlers.
pub fn with_muted_handlers<T, const N: usize>(
    communicators: [Option<Communicator>; N],
    action: impl FnOnce() -> T,
) -> T {
    let saved_handlers = communicators.map(|communicator| {
        let (communicator, mut handler) = (communicator?, ErrorHandler::default());
        // SAFETY: the output is a local.
        _ = unsafe { functions::Comm_get_errhandler(communicator, &mut handler) };
        communicator.set_handler(get_muting_handler());
        Some((communicator, handler))
    });
    let result = action();
    for (communicator, mut handler) in saved_handlers.into_iter().rev().flatten() {
        communicator.set_handler(handler);
        // SAFETY: the argument is a local.
        _ = unsafe { functions::Errhandler_free(&mut handler) };
    }
    result
}
