//! The check of user operations, which needs no change to the program.
//!
//! Groups of adjacent ranks post a sampled reduction's operands to the node's mailbox. The last
//! rank of a group checks the operation on them in a sandbox. It uses `MPI_Reduce_local`, so that
//! the MPI calls the function as it always does, in any language.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::OnceLock;

use jitter_mpi_sys::{Buffer, MappedBuffer, Operation, functions, get_abi, os};
use jitter_trace::{MILLISECOND, Nanos, hash_words};
use parking_lot::Mutex;

use super::datatype::decode_layout;
use crate::context::RankContext;
use crate::findings::FailureSite;
use crate::host::{Reduction, ReductionHost};
use crate::mailbox::Mailbox;
use crate::policy::{ReductionSampler, SkipReason, TimeBudget};
use crate::runner::{self, Check};
use crate::sandbox::{self, Outcome};
use crate::search::{BinaryOperation, Laws, Operand, Output, Rounding, Verdict, check_laws};

const MAX_GROUP_SIZE: u32 = 8;
/// Only this prefix of an operand is checked, or its first element if that is larger.
const MAX_PREFIX_BYTES: i64 = 2048;
/// The time for checks after a reduction's first: an initial amount, and a fraction of the job's.
const INITIAL_RECHECK_BUDGET: Nanos = 200 * MILLISECOND;
const RECHECK_BUDGET_RATE: f64 = 0.05;

/// Identifies the calls that are sampled as one sequence.
#[derive(PartialEq, Eq, Hash)]
struct ReductionKey {
    site_key: u64,
    operation: Operation,
    prefix_bytes: usize,
}

struct OperationChecker {
    context: &'static RankContext,
    mailbox: Option<&'static Mailbox>,
    sampler: Mutex<ReductionSampler<ReductionKey>>,
    recheck_budget: Mutex<TimeBudget>,
}

static CHECKER: OnceLock<OperationChecker> = OnceLock::new();

pub fn enable_operation_checks(context: &'static RankContext, mailbox: Option<&'static Mailbox>) {
    let budget =
        TimeBudget::new(os::get_monotonic_time(), INITIAL_RECHECK_BUDGET, RECHECK_BUDGET_RATE);
    CHECKER.get_or_init(|| OperationChecker {
        context,
        mailbox,
        sampler: Mutex::new(ReductionSampler::new(context.seed)),
        recheck_budget: Mutex::new(budget),
    });
}

/// Whether the host should pass reductions to [`sample_reduction`].
#[inline]
pub fn is_checking_operations() -> bool {
    CHECKER.get().is_some()
}

/// Counts a call that is about to start. If it is sampled, posts this rank's operand, and checks
/// the operation if that completes a group.
#[inline(never)]
pub fn sample_reduction(reduction: &Reduction, host: &mut impl ReductionHost) {
    let Some(checker) = CHECKER.get() else { return };
    let group_start = reduction.local_rank / MAX_GROUP_SIZE * MAX_GROUP_SIZE;
    let group = group_start..reduction.size.min(group_start + MAX_GROUP_SIZE);
    if group.len() < 2 {
        return;
    }
    let element_size @ 1.. = reduction.operand.datatype().get_size() else { return };
    let prefix_count = reduction.operand.count().value.min(MAX_PREFIX_BYTES / element_size).max(1);
    let prefix_bytes = (prefix_count * element_size) as usize;
    let site_key = host.get_site_key();
    let key = ReductionKey { site_key, operation: reduction.operation, prefix_bytes };
    let Some(call_number) = checker.sampler.lock().sample_call(key) else { return };
    let call = SampledCall { reduction, group, site_key, call_number, prefix_count, prefix_bytes };
    if let Some(operands) = checker.gather_operands(&call, host) {
        checker.check_operation(&call, &operands, host);
    }
}

struct SampledCall<'a> {
    reduction: &'a Reduction,
    /// The local ranks that pool their operands.
    group: Range<u32>,
    site_key: u64,
    call_number: i64,
    /// The checked part of the operand, in elements and in packed bytes.
    prefix_count: i64,
    prefix_bytes: usize,
}

impl OperationChecker {
    /// Posts this rank's operand. Returns the operands of the group if this was the last one.
    fn gather_operands(
        &self,
        call: &SampledCall,
        host: &impl ReductionHost,
    ) -> Option<Vec<Operand>> {
        let Reduction { operand, communicator, collective_count, local_rank, .. } = *call.reduction;
        let member_count =
            call.group.clone().filter(|&member| host.is_on_this_node(member)).count();
        let is_postable = member_count > 1 && call.prefix_bytes <= Mailbox::MAX_OPERAND_BYTES;
        let Some(mailbox) = self.mailbox.filter(|_| is_postable) else {
            runner::record_skip(SkipReason::NoOperands);
            return None;
        };
        let mut bytes = Vec::new();
        operand.slice(0..call.prefix_count).pack(&mut bytes);
        if bytes.len() != call.prefix_bytes {
            return None;
        }
        let own_operand =
            Operand { rank: self.context.rank, local_rank, site_key: call.site_key, bytes };
        let key = hash_words([communicator.0, collective_count, call.group.start.into()]);
        mailbox.post_operand(key, &own_operand, member_count)
    }

    fn check_operation(
        &self,
        call: &SampledCall,
        operands: &[Operand],
        host: &mut impl ReductionHost,
    ) {
        let start_time = os::get_monotonic_time();
        if call.call_number > 1 && !self.recheck_budget.lock().allows_check(start_time) {
            return;
        }
        let is_commutative = call.reduction.operation.is_commutative();
        let laws = if is_commutative { Laws::AssociativeAndCommutative } else { Laws::Associative };
        // Which rank posts last varies, so the finding is named after the first rank's site.
        let id =
            hash_words([operands[0].site_key, call.prefix_bytes as u64, is_commutative.into()]);
        let locate = || {
            Some(FailureSite { function: call.reduction.function, location: host.locate_call() })
        };
        runner::run_check(self.context, Check::for_operation(id), locate, || {
            check_in_sandbox(call, operands, laws)
        });
        self.recheck_budget.lock().charge_time(os::get_monotonic_time() - start_time);
    }
}

fn check_in_sandbox(call: &SampledCall, operands: &[Operand], laws: Laws) -> Outcome<'static> {
    sandbox::prepare_for_search();
    // A user function may ignore its length argument, so each buffer can hold a whole operand.
    let allocate_buffer = || MappedBuffer::allocate_like(&call.reduction.operand);
    let (Some(input), Some(accumulator)) = (allocate_buffer(), allocate_buffer()) else {
        return Outcome::NoResult;
    };
    let mut operation = NativeOperation {
        handle: call.reduction.operation,
        input: input.buffer().slice(0..call.prefix_count),
        accumulator: accumulator.buffer().slice(0..call.prefix_count),
    };
    let layout = decode_layout(&operation.input);
    match check_laws(&mut operation, layout, operands, laws) {
        Verdict::Passed => Outcome::Passed,
        Verdict::NoResult => Outcome::NoResult,
        Verdict::Failed(description) => {
            Outcome::Failed { description: description.leak(), test_case: None }
        }
    }
}

struct NativeOperation {
    handle: Operation,
    input: Buffer,
    accumulator: Buffer,
}

impl BinaryOperation for NativeOperation {
    fn apply(&mut self, left: &[u8], right: &[u8], rounding: Rounding) -> Option<Output> {
        let count = self.accumulator.count().value as i32;
        let datatype = self.accumulator.datatype();
        for (packed, destination) in [(left, self.input), (right, self.accumulator)] {
            let mut position = 0;
            // SAFETY: `destination` is writable, and has `count` elements.
            _ = unsafe {
                functions::Unpack(
                    packed.as_ptr().cast(),
                    packed.len() as i32,
                    &mut position,
                    destination.address(),
                    count,
                    datatype,
                    get_abi().comm_world,
                )
            };
        }
        let mut result = Ok(());
        let is_inexact = sandbox::call_with_rounding(rounding, || {
            // SAFETY: both buffers have `count` elements.
            result = unsafe {
                functions::Reduce_local(
                    self.input.address(),
                    self.accumulator.address(),
                    count,
                    datatype,
                    self.handle,
                )
            };
        })?;
        let mut bytes = Vec::new();
        self.accumulator.pack(&mut bytes);
        (result.is_ok() && bytes.len() == right.len()).then_some(Output { bytes, is_inexact })
    }
}
