//! Call sites. A short stack identifies each, so that a library's wrapper does not hide its caller.
//!
//! Unwinding takes microseconds, so it is done once: the stack slots that held the return
//! addresses are cached, and a later call from the same depth only compares them.

use std::ffi::CString;

use jitter_core::backend::ResolvedSite;
use jitter_mpi_sys::elf::{LoadedObject, list_objects};
use jitter_mpi_sys::{Call, Caller, is_mpi_binding};
use jitter_trace::{
    CallSite, Definition, Frame, ModuleId, SiteId, SiteInfo, hash_text, hash_words,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::trace_file::TraceFile;
use crate::unwind::{ReturnAddress, list_return_addresses};

type Recorder = jitter_core::recorder::Recorder<TraceFile>;

/// The number of the program's frames that identify a site.
const SITE_DEPTH: usize = 5;
/// Recursion reaches a site from ever new depths, so the cache is cleared at this size.
const MAX_CACHE_LENGTH: usize = 4096;

#[derive(Default)]
struct CachedStack {
    /// The outer frames whose slots are known.
    frames: SmallVec<ReturnAddress, SITE_DEPTH>,
    resolved: ResolvedSite,
}

struct Module {
    /// The loader's name for it, which may be relative or empty.
    loader_path: CString,
    absolute_path: String,
}

#[derive(Default)]
pub struct SiteTable {
    /// By return address, stack pointer and function.
    cache: FxHashMap<(usize, usize, Call), SmallVec<CachedStack, 1>>,
    /// By the site's key and the hash of its Python stack.
    ids: FxHashMap<(u64, u64), SiteId>,
    infos: Vec<SiteInfo>,
    modules: Vec<Module>,
}

impl SiteTable {
    /// `caller` must be a call in progress on this thread.
    #[inline(always)]
    #[allow(unsafe_code)]
    pub fn find_site(&mut self, caller: Caller, recorder: &mut Recorder) -> ResolvedSite {
        // SAFETY: the slots are known, and were found under the same stack pointer.
        let is_current =
            |stack: &&CachedStack| stack.frames.iter().all(|frame| unsafe { frame.is_on_stack() });
        let stacks = self.cache.get(&(caller.return_address, caller.stack_pointer, caller.call));
        match stacks.and_then(|stacks| stacks.iter().find(is_current)) {
            Some(stack) => stack.resolved,
            None => {
                self.unwind_site(caller.return_address, caller.stack_pointer, caller.call, recorder)
            }
        }
    }

    /// It takes the caller's fields apart, so that a fast path can keep them in registers.
    #[cold]
    fn unwind_site(
        &mut self,
        return_address: usize,
        stack_pointer: usize,
        call: Call,
        recorder: &mut Recorder,
    ) -> ResolvedSite {
        let objects = list_objects();
        let (mut stack, mut info) = (CachedStack::default(), SiteInfo::new(call.name()));
        for (depth, frame) in list_return_addresses(return_address).into_iter().enumerate() {
            let object = objects.iter().find(|object| object.contains(frame.address));
            let Some(object) = object.filter(|object| !object.has_name_prefix("libc.")) else {
                break;
            };
            if depth > 0 && frame.slot != 0 {
                stack.frames.push(frame);
            }
            if object.path.to_string_lossy().contains("/mpi4py/") {
                stack.resolved.is_from_python = true;
            } else if is_mpi_binding(object) && info.frames.is_empty() {
                continue;
            }
            let (module, offset) =
                (self.intern_module(object, recorder), (frame.address - object.base) as u64);
            info.push_frame(Frame { module, offset }, object.get_file_name());
            if info.frames.len() == SITE_DEPTH {
                break;
            }
        }
        stack.resolved.site = self.intern_site(info, recorder);
        if self.cache.len() == MAX_CACHE_LENGTH {
            self.cache.clear();
        }
        let resolved = stack.resolved;
        self.cache.entry((return_address, stack_pointer, call)).or_default().push(stack);
        resolved
    }

    /// The key stays that of `site`, so that a seed draws the same whether or not the stack is read.
    pub fn find_python_site(
        &mut self,
        site: CallSite,
        python_frames: Vec<(String, u32)>,
        recorder: &mut Recorder,
    ) -> CallSite {
        match self.ids.get(&(site.key, hash_python_stack(&python_frames))) {
            Some(&id) => CallSite { id, ..site },
            None => self.intern_site(
                SiteInfo { python_frames, ..self.infos[site.id.as_usize()].clone() },
                recorder,
            ),
        }
    }

    fn intern_site(&mut self, info: SiteInfo, recorder: &mut Recorder) -> CallSite {
        let key = info.key;
        let id =
            *self.ids.entry((key, hash_python_stack(&info.python_frames))).or_insert_with(|| {
                recorder.write_definition(&Definition::Site(info.clone()));
                self.infos.push(info);
                SiteId(self.infos.len() as u32 - 1)
            });
        CallSite { id, key }
    }

    fn intern_module(&mut self, object: &LoadedObject, recorder: &mut Recorder) -> ModuleId {
        if let Some(index) =
            self.modules.iter().position(|module| *module.loader_path == *object.path)
        {
            return ModuleId(index as u32);
        }
        let path = match object.path.to_string_lossy().as_ref() {
            "" => std::env::current_exe(),
            path => std::path::absolute(path),
        };
        let absolute_path = path.unwrap_or_default().to_string_lossy().into_owned();
        recorder.write_definition(&Definition::Module(absolute_path.clone()));
        self.modules.push(Module { loader_path: object.path.into(), absolute_path });
        ModuleId(self.modules.len() as u32 - 1)
    }

    pub fn get_call_name(&self, site: SiteId) -> &str {
        &self.infos[site.as_usize()].call
    }

    /// The location of `site`, as far as it is known without debug information.
    pub fn format_location(&self, site: SiteId) -> String {
        let info = &self.infos[site.as_usize()];
        match (info.python_frames.first(), info.frames.first()) {
            (Some((file, line)), _) => format!("{file}:{line}"),
            (_, Some(frame)) => {
                let file_name =
                    self.modules[frame.module.as_usize()].absolute_path.rsplit('/').next();
                // The byte before a return address is in the call, whose line addr2line then gives.
                format!("{}+{:#x}", file_name.unwrap_or_default(), frame.offset - 1)
            }
            _ => "an unknown location".into(),
        }
    }
}

fn hash_python_stack(frames: &[(String, u32)]) -> u64 {
    hash_words(frames.iter().flat_map(|(file, line)| [hash_text(file), (*line).into()]))
}
