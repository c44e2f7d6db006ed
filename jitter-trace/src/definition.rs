//! The records that are rare and have no bounded size.
//!
//! Each struct is stored as its fields in declaration order, so new fields go at the end.

use serde::{Deserialize, Serialize};

use crate::ids::{CommunicatorId, CommunicatorIndex, ModuleId, SiteId};
use crate::random::{hash_text, hash_words};

/// A return address, as an offset into a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    /// The module.
    pub module: ModuleId,
    /// The address minus the module's load bias.
    pub offset: u64,
}

/// The function and stack of a call site.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SiteInfo {
    /// A hash of the call and the stack, which is the same in every launch and on every rank.
    pub key: u64,
    /// The name of the MPI function.
    pub call: String,
    /// The native stack, innermost first.
    pub frames: Vec<Frame>,
    /// The Python stack, innermost first: file and line.
    #[serde(rename = "script")]
    pub python_frames: Vec<(String, u32)>,
}

impl SiteInfo {
    /// A site of `call` with an empty stack.
    pub fn new(call: &str) -> Self {
        Self { key: hash_text(call), call: call.into(), ..Self::default() }
    }

    /// Appends the next outer `frame`, which lies in the shared object `file_name`. For the main
    /// program, `file_name` is empty.
    pub fn push_frame(&mut self, frame: Frame, file_name: &str) {
        self.key = hash_words([self.key, hash_text(file_name), frame.offset]);
        self.frames.push(frame);
    }
}

/// One rank's part of an RMA window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WindowInfo {
    /// Derived from how the window was created, so the same on every member and in every launch.
    pub id: u64,
    /// The communicator that it was created on.
    pub communicator: CommunicatorIndex,
    /// The address of the memory that this rank exposes.
    pub base_address: u64,
    /// The size of that memory in bytes.
    pub size: u64,
    /// The unit of target displacements in bytes.
    pub displacement_unit: u32,
}

/// A record that defines the next id of its type, or states a fact about an earlier one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Definition {
    /// Defines the next [`ModuleId`] by its path.
    Module(String),
    /// Defines the next [`SiteId`].
    Site(SiteInfo),
    /// Defines the next [`CommunicatorIndex`].
    Communicator {
        /// The job-wide id.
        id: CommunicatorId,
        /// The number of members, counting both groups of an intercommunicator.
        member_count: u32,
    },
    /// The reduction at this site has had its operands permuted.
    ReorderedReduction(SiteId),
    /// Defines the next [`WindowIndex`](crate::WindowIndex).
    Window(WindowInfo),
    /// Defines the next [`PathId`](crate::PathId) by its bytes, which need not be UTF-8.
    Path(Vec<u8>),
}

/// A failure of one of the library's own checks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckFailure {
    /// The name of the check, such as `send_buffer`.
    pub name: String,
    /// What is wrong, as a sentence without source locations.
    #[serde(rename = "text")]
    pub message: String,
    /// The calls involved, the erroneous one first.
    pub sites: Vec<SiteId>,
}
