//! Allows only the system calls that act on nothing outside the sandbox.
//!
//! Any other call raises `SIGSYS`, whose handler emulates it.

use std::collections::BTreeMap;
use std::os::fd::RawFd;

use libc::*;
use seccompiler::SeccompCmpOp::{self, Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::memory::make_range_private;
use super::report::record_denied_access;

/// These are harmless because every descriptor and mapping is private to the sandbox.
#[rustfmt::skip]
const ALLOWED_CALLS: &[c_long] = &[
    SYS_rt_sigprocmask, SYS_rt_sigaction, SYS_rt_sigreturn, SYS_sigaltstack, SYS_setitimer,
    SYS_lseek, SYS_close, SYS_dup, SYS_dup3, SYS_faccessat, SYS_faccessat2,
    SYS_chdir, SYS_fsync, SYS_fdatasync, SYS_ftruncate,
    SYS_memfd_create, SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_msync, SYS_brk,
    SYS_futex, SYS_sched_yield, SYS_ppoll, SYS_pselect6, SYS_nanosleep, SYS_clock_nanosleep,
    SYS_getpid, SYS_getppid, SYS_gettid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid,
    SYS_restart_syscall, SYS_exit, SYS_exit_group,
];
#[cfg(target_arch = "x86_64")]
const ALLOWED_LEGACY_CALLS: &[c_long] = &[SYS_access, SYS_dup2, SYS_poll, SYS_select, SYS_pause];
#[cfg(not(target_arch = "x86_64"))]
const ALLOWED_LEGACY_CALLS: &[c_long] = &[];

/// Harmless calls that write to the caller's memory, which may be a protected mapping. They trap,
/// and are retried with `RETRY_MARKER` as their sixth argument, which none of them has.
#[rustfmt::skip]
const MEMORY_WRITING_CALLS: &[c_long] = &[
    SYS_read, SYS_readv, SYS_pread64, SYS_preadv, SYS_pipe2, SYS_fstat, SYS_newfstatat, SYS_statx,
    SYS_statfs, SYS_fstatfs, SYS_readlinkat, SYS_getdents64, SYS_getcwd, SYS_sched_getaffinity,
    SYS_getcpu, SYS_clock_gettime, SYS_clock_getres, SYS_gettimeofday, SYS_getrandom,
    SYS_getrusage, SYS_times, SYS_uname, SYS_sysinfo,
    #[cfg(target_arch = "x86_64")] SYS_stat,
    #[cfg(target_arch = "x86_64")] SYS_lstat,
    #[cfg(target_arch = "x86_64")] SYS_readlink,
    #[cfg(target_arch = "x86_64")] SYS_pipe,
    #[cfg(target_arch = "x86_64")] SYS_time,
];
const RETRY_MARKER: i32 = 0x6a69_7474;
/// No structure that one of those calls fills is larger.
const MAX_STRUCTURE_BYTES: usize = 4096;

/// A filter's length is limited. A write to any further descriptor fails in the kernel instead.
const MAX_TRAPPED_DESCRIPTORS: usize = 100;

type Arguments = [usize; 5];

/// Installs the filter permanently. A write to one of `downgraded_descriptors` is emulated, so that
/// it does not fail.
pub fn install_filter(downgraded_descriptors: &[RawFd]) -> Result<(), seccompiler::Error> {
    let rules = build_rules(downgraded_descriptors)?;
    let architecture = std::env::consts::ARCH.try_into()?;
    let filter =
        SeccompFilter::new(rules, SeccompAction::Trap, SeccompAction::Allow, architecture)?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
}

/// A listed call is allowed if it has no rule, or if it meets all conditions of any rule.
fn build_rules(
    downgraded_descriptors: &[RawFd],
) -> Result<BTreeMap<c_long, Vec<SeccompRule>>, BackendError> {
    let make_condition = |argument_index: u8, operator: SeccompCmpOp, value: i32| {
        SeccompCondition::new(
            argument_index,
            SeccompCmpArgLen::Dword,
            operator,
            value as u32 as u64,
        )
    };
    let make_rule = |argument_index, operator, value| {
        SeccompRule::new(vec![make_condition(argument_index, operator, value)?])
    };
    let mut rules: BTreeMap<c_long, Vec<SeccompRule>> =
        ALLOWED_CALLS.iter().chain(ALLOWED_LEGACY_CALLS).map(|&call| (call, Vec::new())).collect();
    for call in [SYS_write, SYS_writev, SYS_pwrite64, SYS_pwritev] {
        // A rule needs at least one condition.
        let trapped_descriptors =
            [-1].iter().chain(downgraded_descriptors).take(MAX_TRAPPED_DESCRIPTORS);
        let conditions = trapped_descriptors.map(|&descriptor| make_condition(0, Ne, descriptor));
        rules.insert(call, vec![SeccompRule::new(conditions.collect::<Result<_, _>>()?)?]);
    }
    for &call in MEMORY_WRITING_CALLS {
        rules.insert(call, vec![make_rule(5, Eq, RETRY_MARKER)?]);
    }
    for call in [SYS_kill, SYS_tgkill, SYS_tkill, SYS_process_vm_readv] {
        rules.insert(call, vec![make_rule(0, Eq, std::process::id() as i32)?]);
    }
    let fcntl_commands = [F_DUPFD, F_DUPFD_CLOEXEC, F_GETFD, F_SETFD, F_GETFL, F_SETFL];
    let fcntl_rules = fcntl_commands.into_iter().map(|command| make_rule(1, Eq, command));
    let modifying_open_flags = MaskedEq((O_ACCMODE | O_CREAT | O_TRUNC) as u64);
    rules.extend([
        (SYS_fcntl, fcntl_rules.collect::<Result<_, _>>()?),
        (SYS_openat, vec![make_rule(2, modifying_open_flags, O_RDONLY)?]),
        (SYS_ioctl, vec![make_rule(1, Eq, TCGETS as i32)?]),
        (SYS_madvise, vec![make_rule(2, Ne, MADV_REMOVE)?]),
        (SYS_prlimit64, vec![make_rule(2, Eq, 0)?]),
    ]);
    Ok(rules)
}

/// Sets the result of the call that trapped in `context`.
pub fn emulate_system_call(context: &mut ucontext_t) {
    #[cfg(target_arch = "x86_64")]
    {
        let registers = &mut context.uc_mcontext.gregs;
        let arguments = [REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8]
            .map(|register| registers[register as usize] as usize);
        registers[REG_RAX as usize] = compute_result(registers[REG_RAX as usize], arguments);
    }
    #[cfg(target_arch = "aarch64")]
    {
        let registers = &mut context.uc_mcontext.regs;
        let arguments = std::array::from_fn(|index| registers[index] as usize);
        registers[0] = compute_result(registers[8] as c_long, arguments) as u64;
    }
}

/// Written data is discarded, so that a test that only keeps a log continues.
fn compute_result(call: c_long, arguments: Arguments) -> c_long {
    if MEMORY_WRITING_CALLS.contains(&call) {
        make_outputs_private(call, arguments);
        return retry_call(call, arguments);
    }
    record_denied_access();
    if call == SYS_openat {
        // SAFETY: the name is a C string.
        unsafe { syscall(SYS_memfd_create, c"jitter".as_ptr(), 0) }
    } else if call == SYS_write || call == SYS_pwrite64 {
        arguments[2] as c_long
    } else {
        (-EPERM).into()
    }
}

fn make_outputs_private(call: c_long, arguments: Arguments) {
    let make_private =
        |start: usize, length| make_range_private(start..start.saturating_add(length));
    if [SYS_read, SYS_pread64, SYS_getdents64].contains(&call) {
        let [_, buffer, length, ..] = arguments;
        make_private(buffer, length);
    } else if call == SYS_getrandom {
        let [buffer, length, ..] = arguments;
        make_private(buffer, length);
    } else if [SYS_readv, SYS_preadv].contains(&call) {
        let [_, vectors, vector_count, ..] = arguments;
        for index in 0..vector_count.min(UIO_MAXIOV as usize) {
            // SAFETY: the program passed this array. A fault interrupts its guarded call.
            let vector = unsafe { (vectors as *const iovec).add(index).read() };
            make_private(vector.iov_base as usize, vector.iov_len);
        }
    } else {
        for argument in arguments {
            make_private(argument, MAX_STRUCTURE_BYTES);
        }
    }
}

/// Returns an error as the kernel does, as a negative number, and preserves `errno`.
fn retry_call(call: c_long, [first, second, third, fourth, fifth]: Arguments) -> c_long {
    // SAFETY: this is the program's own call.
    unsafe {
        let saved_errno = *__errno_location();
        let result = syscall(call, first, second, third, fourth, fifth, RETRY_MARKER as usize);
        let error = std::mem::replace(&mut *__errno_location(), saved_errno);
        if result == -1 { (-error).into() } else { result }
    }
}
