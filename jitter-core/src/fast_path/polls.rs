//! Reports a poll that has gone straight to the MPI inside the [`PollWindow`](crate::PollWindow),
//! and has succeeded.
//!
//! `requests` is the program's array, as the MPI has left it, and `handles` a copy from before.

use crate::admission::find_call_site;
use crate::backend::{
    CompletionForm, MpiBackend, MpiResult, RawEnvelope, Selection, SelectionForm,
};
use crate::calls::{
    ProbeKind, TranslatedRequests, finish_iprobe, finish_selection, finish_test, validate_probe,
};
use crate::state::StateGuard;

/// `MPI_Test` or `MPI_Testall`, which has returned `result`.
pub fn report_test<'a, B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    caller: B::Caller,
    form: CompletionForm,
    (requests, handles): (B::Requests<'_>, &'a [B::Request]),
    statuses: B::Statuses<'a>,
    result: MpiResult,
) -> MpiResult {
    let site = find_call_site(guard, caller).site.id;
    finish_test(
        guard,
        &TranslatedRequests::from_parts(requests, handles, requests, statuses),
        form,
        result,
        site,
    )
}

/// `MPI_Testany` or `MPI_Testsome`, which has completed the requests at `indices`.
pub fn report_selection<'a, B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    caller: B::Caller,
    form: SelectionForm,
    (requests, handles): (B::Requests<'_>, &'a [B::Request]),
    indices: &[i32],
    statuses: B::Statuses<'a>,
    result: MpiResult,
) -> MpiResult {
    let site = find_call_site(guard, caller).site.id;
    let requests = TranslatedRequests::from_parts(requests, handles, requests, statuses);
    let selection = Selection { completed_count: Some(indices.len()), result };
    finish_selection(guard, &requests, form, indices, selection, site, false).result
}

/// `MPI_Iprobe` or `MPI_Improbe`, which has found the message in `status`.
pub fn report_iprobe<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    caller: B::Caller,
    kind: ProbeKind,
    from: RawEnvelope<B::Communicator>,
    status: B::Statuses<'_>,
) {
    if let Ok(transfer) = validate_probe(guard, from) {
        let site = find_call_site(guard, caller).site.id;
        finish_iprobe(guard, transfer, kind, status, site, false);
    }
}
