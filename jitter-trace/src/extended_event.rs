//! The fields of the events about windows, files, memory and payloads.
//!
//! Each struct is stored as its fields in declaration order, and each enum as the position of its
//! variant, so new fields and variants go at the end. A reader ignores trailing fields, and skips a
//! record with an unknown variant.

use serde::{Deserialize, Serialize};

use crate::ids::{PathId, Rank, SiteId, WindowIndex};

/// A one-sided communication call (MPI 4.1, 12.3).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WindowAccess {
    /// The call site.
    pub site: SiteId,
    /// The window.
    pub window: WindowIndex,
    /// The target process.
    pub target: Rank,
    /// The function.
    pub kind: WindowAccessKind,
}

/// A one-sided communication function, or its request-based form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum WindowAccessKind {
    Put,
    Get,
    Accumulate,
    /// Includes `MPI_Fetch_and_op`.
    GetAccumulate,
    CompareAndSwap,
}

/// A one-sided synchronization call (MPI 4.1, 12.5).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WindowSync {
    /// The call site.
    pub site: SiteId,
    /// The window.
    pub window: WindowIndex,
    /// The other process, or `None` for all. A call with a group has one event for each member.
    pub peer: Option<Rank>,
    /// The function.
    pub kind: WindowSyncKind,
}

/// A one-sided synchronization function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum WindowSyncKind {
    Fence,
    Post,
    Start,
    Complete,
    Wait,
    LockShared,
    LockExclusive,
    Unlock,
    Flush,
    FlushLocal,
    Sync,
    Free,
}

/// A call that accesses a file by its path. File contents are never stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileAccess {
    /// The call site.
    pub site: SiteId,
    /// The path.
    pub path: PathId,
    /// The effect on `path`.
    pub kind: FileAccessKind,
    /// The `errno` with which the call failed, or 0.
    pub error_number: u32,
}

/// The effect of a call on a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FileAccessKind {
    /// Reads metadata, as `stat` and `access` do.
    Stat,
    /// Opens the file for reading.
    OpenRead,
    /// Opens the file for writing.
    OpenWrite,
    /// Creates the file.
    Create,
    /// Creates the directory.
    MakeDirectory,
    /// Removes the file or directory.
    Remove,
    /// Renames the file or directory to this path.
    Rename(PathId),
    /// Closes the file.
    Close,
}

/// Equally spaced blocks of bytes that an operation accesses. An irregular type map takes several.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ByteRange {
    /// The age of the operation.
    pub age: u64,
    /// What `offset` is relative to.
    pub space: AddressSpace,
    /// Whether the operation modifies the bytes.
    pub is_write: bool,
    /// The start of the lowest block.
    pub offset: u64,
    /// The size of each block in bytes.
    pub block_length: u64,
    /// The number of blocks.
    pub block_count: u32,
    /// The distance between the starts of consecutive blocks in bytes.
    pub stride: u64,
}

/// The origin of a [`ByteRange::offset`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AddressSpace {
    /// Address 0 of the recording rank.
    Local,
    /// The base of the operation's window on its target.
    TargetWindow,
    /// The start of the operation's file.
    File,
}

/// A digest of the data that an operation sends. The data itself is never stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PayloadHash {
    /// The age of the operation.
    pub age: u64,
    /// A hash of the bytes in the type map.
    #[serde(with = "postcard::fixint::le")]
    pub hash: u64,
    /// For floating-point data, the bits of an `f64` norm, which tells rounding from large changes.
    pub norm_bits: Option<u64>,
}
