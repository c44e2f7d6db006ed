//! Whether a launch failed, and whether two launches failed in the same way.
//!
//! - `classify`: the failure of a whole launch. `checks`: failures of the layer's own checks.
//! - `rank_failure`: how a rank or a job failed. `signature`: what identifies a failure.

mod checks;
mod classify;
mod rank_failure;
mod signature;

pub use checks::{find_check_identity, get_check_key, list_check_failures};
pub use classify::{
    classify_exit, classify_launch, find_recurrence, has_passed, is_clean_success,
    list_failed_jobs, list_new_failures,
};
pub use rank_failure::{JobFailure, is_same_failure};
pub use signature::FailureSignature;
