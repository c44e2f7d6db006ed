//! Turns termination signals into a flag, so that jitter can stop its launches and clean up.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use procfs::process::Process;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;

static IS_INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// What `SIGINT` does to jitter.
#[derive(Clone, Copy)]
pub enum CtrlCAction {
    Interrupt,
    /// The signal is meant for the command, which may be a debugger.
    Ignore,
}

pub fn install_signal_handlers(ctrl_c_action: CtrlCAction) -> Result<()> {
    // Unlike `SIG_IGN`, a handler is not inherited across `exec`.
    let ctrl_c_flag = match ctrl_c_action {
        CtrlCAction::Interrupt => IS_INTERRUPTED.clone(),
        CtrlCAction::Ignore => Arc::default(),
    };
    flag::register(SIGINT, ctrl_c_flag)?;
    flag::register(SIGTERM, IS_INTERRUPTED.clone())?;
    // Under `nohup`, a logout must have no effect.
    if !is_signal_ignored(SIGHUP) {
        flag::register(SIGHUP, IS_INTERRUPTED.clone())?;
    }
    Ok(())
}

/// Whether a termination signal has arrived.
pub fn is_interrupted() -> bool {
    IS_INTERRUPTED.load(Relaxed)
}

fn is_signal_ignored(signal: i32) -> bool {
    let stat = Process::myself().and_then(|process| process.stat());
    stat.is_ok_and(|stat| stat.sigignore & (1 << (signal - 1)) != 0)
}
