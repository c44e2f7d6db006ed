//! An array of the program's requests, and the array of native requests that the MPI sees for it.

use jitter_trace::SiteId;

use crate::backend::{ErrorCode, MpiBackend, MpiResult, RawStatus, RequestArray, StatusArray};
use crate::completion::finish_request;
use crate::requests::RequestState;
use crate::state::{RankState, RequestScratch};

pub struct TranslatedRequests<'program, 'native, 'a, B: MpiBackend> {
    program: B::Requests<'program>,
    /// The program's handles at the start of the call.
    pub handles: &'a [B::Request],
    pub native: B::Requests<'native>,
    /// The program's statuses, or storage if it ignores them.
    pub statuses: B::Statuses<'a>,
    /// The number of active requests that are null in `native`, being deferred or not selected.
    pub hidden_count: usize,
    /// The generation of the request table at which `native` showed every posted request.
    generation: Option<u64>,
}

impl<'program, 'a, B: MpiBackend> TranslatedRequests<'program, 'a, 'a, B> {
    /// `native` is undefined until one of the `translate` methods has been called.
    #[inline]
    pub fn new<'statuses: 'a>(
        program: B::Requests<'program>,
        statuses: Option<B::Statuses<'statuses>>,
        status_count: usize,
        scratch: &'a mut RequestScratch<B::Request>,
    ) -> Self {
        scratch.handles.clear();
        scratch.handles.extend(program.iter());
        scratch.native.resize(program.len(), 0);
        if statuses.is_none() && scratch.statuses.len() < status_count {
            scratch.statuses.resize(status_count, RawStatus::default());
        }
        let native = B::view_requests(&mut scratch.native);
        Self::from_parts(
            program,
            &scratch.handles,
            native,
            B::view_statuses(statuses, &mut scratch.statuses),
        )
    }
}

impl<'program, 'native, 'a, B: MpiBackend> TranslatedRequests<'program, 'native, 'a, B> {
    /// `native` may be `program` itself, if no handle is a proxy.
    #[inline]
    pub fn from_parts(
        program: B::Requests<'program>,
        handles: &'a [B::Request],
        native: B::Requests<'native>,
        statuses: B::Statuses<'a>,
    ) -> Self {
        Self { program, handles, native, statuses, hidden_count: 0, generation: None }
    }

    /// The request at `index` alone.
    pub fn select(&self, index: usize) -> Self {
        let (program, native) = (self.program.select(index), self.native.select(index));
        Self::from_parts(program, &self.handles[index..=index], native, self.statuses.select(index))
    }

    /// Shows the MPI every request that is posted.
    #[inline]
    pub fn translate_all(&mut self, state: &RankState<B>) {
        if self.generation != Some(state.requests.generation) {
            self.translate_subset(state, |_| true);
            self.generation = Some(state.requests.generation);
        }
    }

    /// Shows the MPI only the posted requests whose indices `is_selected` accepts.
    #[inline]
    pub fn translate_subset(&mut self, state: &RankState<B>, is_selected: impl Fn(usize) -> bool) {
        let null = B::request_null();
        self.hidden_count = 0;
        self.generation = None;
        for (index, &handle) in self.handles.iter().enumerate() {
            let is_selected = is_selected(index);
            let is_own_native =
                handle == null || (is_selected && state.requests.totals.proxy_count == 0);
            let request = if is_own_native { None } else { state.requests.get(handle) };
            let native = match request.map(|request| &request.state) {
                Some(RequestState::Inactive) => handle,
                _ if !is_selected => null,
                Some(RequestState::Deferred) => null,
                Some(&RequestState::Proxied { native, .. }) => native,
                Some(RequestState::Native) | None => handle,
            };
            self.hidden_count += usize::from(native == null && handle != null);
            self.native.set(index, native);
        }
    }

    /// Ends the request at `index`, which the MPI has completed with the status at `status_index`.
    /// Appends to `errors` if it is a deferred receive that could not be posted.
    #[inline]
    pub fn finish_element(
        &self,
        state: &mut RankState<B>,
        index: usize,
        status_index: usize,
        site: SiteId,
        errors: &mut Vec<(usize, ErrorCode)>,
    ) {
        let status = self.statuses.select(status_index);
        let (handle, result) =
            finish_request(state, self.handles[index], self.native.get(index), status, site);
        self.program.set(index, handle);
        if let Err(code) = result {
            errors.push((status_index, code));
        }
    }

    /// The result of a call that reports `status_count` statuses. The MPI returned `result`, and
    /// `errors` lists the statuses whose requests failed without its knowledge (MPI 4.1, 3.7.5).
    #[inline]
    pub fn merge_errors(
        &self,
        result: MpiResult,
        errors: &[(usize, ErrorCode)],
        status_count: usize,
    ) -> MpiResult {
        if errors.is_empty() {
            return result;
        }
        std::hint::cold_path();
        if result.is_ok() {
            (0..status_count).for_each(|index| self.statuses.select(index).set_error(Ok(())));
        }
        errors.iter().for_each(|&(index, code)| self.statuses.select(index).set_error(Err(code)));
        result.and(Err(B::err_in_status()))
    }
}

/// The result of a call that reports one request. The MPI returned `result`.
#[inline]
pub fn merge_single_error(result: MpiResult, errors: &[(usize, ErrorCode)]) -> MpiResult {
    errors.first().map_or(result, |&(_, code)| Err(code))
}

/// Whether every handle is `MPI_REQUEST_NULL`.
#[inline(always)]
pub fn are_all_null<B: MpiBackend>(requests: B::Requests<'_>) -> bool {
    requests.iter().all(|handle| handle == B::request_null())
}
