//! The kinds of check. `comparison_hooks` supports `reducer`, and `datatype` supports `operation`.

mod assertion;
mod comparison_hooks;
mod datatype;
mod operation;
mod reducer;
mod user_test;

pub use assertion::report_assertion;
pub use comparison_hooks::HookAddresses;
pub use operation::{enable_operation_checks, is_checking_operations, sample_reduction};
pub use reducer::{ReducerArguments, check_reducer};
pub use user_test::check_test;
