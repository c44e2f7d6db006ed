//! `JITTER_REDUCER`: runs the list search on the program's function.
#![allow(unsafe_code)]

use std::ffi::c_void;

use jitter_mpi_sys::os;
use jitter_trace::{hash_text, hash_words};

use super::comparison_hooks::{HookAddresses, patch_hooks, record_comparisons};
use crate::context::RankContext;
use crate::findings::FailureSite;
use crate::policy::NextAttempt;
use crate::runner::{self, Check};
use crate::sandbox::{self, Outcome};
use crate::search::{
    Comparison, Output, Reducer, Rounding, SearchOptions, Signature, Verdict, format_test_case,
    search_for_witness,
};

/// The search uses at most this prefix of the live list.
const MAX_LIVE_LIST_BYTES: usize = 1 << 20;
/// Space for a reducer's out-of-bounds accesses, after the list and after the result.
const LIST_SLACK_BYTES: usize = 64;
const RESULT_SLACK_BYTES: usize = 256;

type ReducerFunction = unsafe extern "C-unwind" fn(*const u8, usize, *mut u8);
/// A unit of memory with the alignment of any C type.
type AlignedBlock = u128;

/// The arguments of the macro.
pub struct ReducerArguments<'a> {
    pub name: &'a str,
    /// The function as the source spells it.
    pub function_expression: &'a str,
    pub function: *const c_void,
    pub list: *const c_void,
    pub element_count: usize,
    pub element_size: Option<usize>,
    pub element_format: &'a str,
    pub result_format: &'a str,
    pub hooks: Option<&'a HookAddresses>,
}

/// Searches in a sandbox for an order that changes the reducer's result.
///
/// # Safety
/// The function must be a reducer, and the list must be null or readable.
pub unsafe fn check_reducer(
    context: &'static RankContext,
    arguments: &ReducerArguments,
    call_number: i64,
    locate: impl FnOnce() -> Option<FailureSite>,
) -> NextAttempt {
    let ReducerArguments { name, element_format, result_format, element_size, .. } = *arguments;
    let check = Check::for_reducer(name, &context.settings.cases);
    let signature = match Signature::parse(element_format, result_format, element_size) {
        Ok(signature) => signature,
        Err(error) => {
            check.report_failure(&format!("cannot be checked: {error}"), locate().as_ref());
            return NextAttempt::Never;
        }
    };
    let options = SearchOptions {
        seed: hash_words([
            context.seed,
            context.rank.0.into(),
            hash_text(name),
            call_number as u64,
        ]),
        trial_count: context.settings.reducer_trials.get(),
        duration: context.settings.time_limit.as_nanos() / 2,
        clock: os::get_monotonic_time,
    };
    // SAFETY: see above.
    runner::run_check(context, check, locate, || unsafe {
        search_in_sandbox(arguments, &signature, options)
    })
}

/// # Safety
/// As for [`check_reducer`].
unsafe fn search_in_sandbox(
    arguments: &ReducerArguments,
    signature: &Signature,
    options: SearchOptions,
) -> Outcome<'static> {
    let element_size = signature.element.size;
    let live_size = arguments.element_count.min(MAX_LIVE_LIST_BYTES / element_size) * element_size;
    let live_list = if live_size == 0 || arguments.list.is_null() {
        Vec::new()
    } else {
        // SAFETY: see above. The copy protects the list from a reducer that writes to its globals.
        unsafe { std::slice::from_raw_parts(arguments.list.cast::<u8>(), live_size).to_vec() }
    };
    sandbox::prepare_for_search();
    let mut reducer = NativeReducer {
        function: arguments.function,
        signature,
        is_instrumented: arguments.hooks.is_some_and(patch_hooks),
        memory: Vec::new(),
    };
    match search_for_witness(&mut reducer, signature, &live_list, options) {
        Verdict::Passed => Outcome::Passed,
        Verdict::NoResult => Outcome::NoResult,
        Verdict::Failed(witness) => Outcome::Failed {
            description: format!("depends on order: {}", witness.describe(signature)).leak(),
            test_case: Some(
                format_test_case(&witness, signature, arguments.function_expression).leak(),
            ),
        },
    }
}

struct NativeReducer<'a> {
    function: *const c_void,
    signature: &'a Signature,
    is_instrumented: bool,
    /// Holds the list and then the result.
    memory: Vec<AlignedBlock>,
}

impl Reducer for NativeReducer<'_> {
    fn reduce(&mut self, list: &[u8], rounding: Rounding) -> Option<Output> {
        const BLOCK_SIZE: usize = size_of::<AlignedBlock>();
        let Signature { element, result } = self.signature;
        let result_offset = list.len().next_multiple_of(BLOCK_SIZE) + LIST_SLACK_BYTES;
        self.memory.clear();
        self.memory.resize((result_offset + result.size + RESULT_SLACK_BYTES) / BLOCK_SIZE, 0);
        let list_start = self.memory.as_mut_ptr().cast::<u8>();
        // SAFETY: both parts lie in `memory`, and `check_reducer`'s caller guarantees the function.
        unsafe {
            let result_start = list_start.add(result_offset);
            list_start.copy_from_nonoverlapping(list.as_ptr(), list.len());
            let function = std::mem::transmute::<*const c_void, ReducerFunction>(self.function);
            let call_reducer = || function(list_start, list.len() / element.size, result_start);
            let is_inexact = sandbox::call_with_rounding(rounding, call_reducer)?;
            let bytes = std::slice::from_raw_parts(result_start, result.size).to_vec();
            Some(Output { bytes, is_inexact })
        }
    }

    fn trace_comparisons(&mut self, list: &[u8]) -> Vec<Comparison> {
        if !self.is_instrumented {
            return Vec::new();
        }
        record_comparisons(|| self.reduce(list, Rounding::Nearest).is_some())
    }

    fn get_timeout_count(&self) -> u64 {
        sandbox::get_timeout_count()
    }
}
