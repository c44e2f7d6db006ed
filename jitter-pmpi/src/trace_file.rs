//! A rank's trace file. It is written through a mapping, so a SIGKILL loses nothing.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{Ordering::Release, fence};

use jitter_config::{Config, TraceDetail};
use jitter_core::recorder::TraceSink;
use jitter_mpi_sys::os;
use jitter_trace::{
    HEADER_BYTES, HOST_NAME_FILE, HeaderField, HeaderFlag, Rank, RankHeader,
    format_trace_file_name, hash_text,
};
use memmap2::{MmapMut, MmapOptions};

use crate::node::reserve_file_range;
use crate::signals;

/// Only a window of the file is mapped, so that memory use stays constant. Its size doubles.
const MIN_WINDOW_BYTES: usize = 8 << 10;
const MAX_WINDOW_BYTES: usize = 1 << 20;

pub struct TraceFile {
    pub header: &'static RankHeader,
    detail: Option<TraceDetail>,
    file: Option<(File, PathBuf)>,
    header_mapping: Option<&'static MmapMut>,
    window: Option<MmapMut>,
    /// The offset of the window in the file, and the bytes of it that are used.
    window_offset: usize,
    used_bytes: usize,
    max_file_bytes: usize,
}

impl TraceFile {
    /// Records in `job_directory`, or only counts if there is none.
    pub fn create(
        job_directory: Option<&Path>,
        config: &Config,
        rank: Rank,
        world_size: u32,
    ) -> io::Result<Self> {
        let mut trace = Self {
            header: Box::leak(Box::default()),
            detail: None,
            file: None,
            header_mapping: None,
            window: None,
            window_offset: HEADER_BYTES,
            used_bytes: 0,
            max_file_bytes: (config.trace_limit_mib.get() as usize) << 20,
        };
        if let Some(directory) = job_directory {
            let path = directory.join(format_trace_file_name(rank));
            let file = File::create_new(&path)?;
            reserve_file_range(&file, 0, HEADER_BYTES)?;
            // SAFETY: this rank alone writes the file, which it has just created.
            let mapping = Box::leak(Box::new(unsafe {
                MmapOptions::new().len(HEADER_BYTES).map_mut(&file)?
            }));
            // SAFETY: the mapping is aligned, zeroed and never unmapped, and a header is atomics.
            trace.header = unsafe { &*mapping.as_mut_ptr().cast() };
            record_process(trace.header);
            trace.header_mapping = Some(mapping);
            trace.file = Some((file, path));
            trace.detail = Some(config.trace_detail);
        }
        trace.header.initialize(rank, world_size);
        Ok(trace)
    }

    /// Maps a window of at least `min_bytes` after the last record.
    #[cold]
    fn advance_window(&mut self, min_bytes: usize) {
        let doubled = self.window.take().map_or(MIN_WINDOW_BYTES, |window| window.len() * 2);
        let mut length = doubled.min(MAX_WINDOW_BYTES).max(min_bytes);
        self.window_offset += std::mem::take(&mut self.used_bytes);
        let Some((file, path)) = &self.file else { return };
        if self.window_offset >= self.max_file_bytes {
            // Definitions continue, because they are few and the verdict depends on them.
            self.header.set_flag(HeaderFlag::LimitReached);
            self.detail = Some(TraceDetail::Counters);
            length = MIN_WINDOW_BYTES.max(min_bytes);
        }
        let mapping = reserve_file_range(file, self.window_offset, length).and_then(|()| {
            // SAFETY: this rank alone writes the file.
            unsafe {
                MmapOptions::new().offset(self.window_offset as u64).len(length).map_mut(file)
            }
        });
        match mapping {
            Ok(window) => self.window = Some(window),
            // The program is not at fault, so it continues.
            Err(error) => {
                os::log_line(format_args!(
                    "cannot write {}: {error}; recording stops",
                    path.display()
                ));
                self.header.set_flag(HeaderFlag::DiskFull);
                self.detail = None;
            }
        }
    }
}

impl TraceSink for TraceFile {
    #[inline(always)]
    fn get_detail(&self) -> Option<TraceDetail> {
        self.detail
    }

    #[inline(always)]
    fn reserve_bytes(&mut self, length: usize) -> Option<&mut [u8]> {
        if self.window.as_ref().is_none_or(|window| window.len() - self.used_bytes < length) {
            self.advance_window(length);
        }
        self.window.as_mut()?.get_mut(self.used_bytes..self.used_bytes + length)
    }

    #[inline(always)]
    fn commit_bytes(&mut self, length: usize) {
        self.used_bytes += length;
        // The header must not count a record before its bytes are written.
        fence(Release);
        let record_bytes = self.window_offset + self.used_bytes - HEADER_BYTES;
        self.header.set(HeaderField::RecordBytes, record_bytes as u64);
    }

    /// On a network file system, other nodes cannot see what is only in the mapping.
    fn flush(&self) {
        for mapping in self.window.iter().chain(self.header_mapping) {
            _ = mapping.flush();
        }
    }

    fn close(&mut self) {
        self.window = None;
        self.detail = None;
        if let Some((file, _)) = self.file.take() {
            _ = file.set_len((self.window_offset + self.used_bytes) as u64);
        }
    }
}

/// Lets the verdict tell how this rank ended, even if a debugger or the launcher hides it.
fn record_process(header: &'static RankHeader) {
    extern "C" fn record_exit(status: i32, header: &'static RankHeader) {
        // A forked child shares the mapping.
        if header.get(HeaderField::Pid) == u64::from(std::process::id()) {
            header.set(HeaderField::ExitStatus, 1 + u64::from(status as u8));
        }
    }
    let host_name = std::fs::read_to_string(HOST_NAME_FILE).unwrap_or_default();
    header.set(HeaderField::HostHash, hash_text(&host_name));
    header.set(HeaderField::Pid, std::process::id().into());
    os::register_exit_hook(record_exit, header);
    signals::record_fatal_signals(header);
}
