//! The wrappers of the calls that complete, cancel or free requests.

use std::cell::{Cell, RefCell};

use jitter_core::backend::{
    CompletionForm, MpiBackend, MpiResult, Origin, RequestArray, Selection, SelectionForm,
};
use jitter_core::calls::{self, SelectionArguments};
use jitter_core::fast_path::{self, FastPathMode};
use jitter_trace::DecisionKind;

use super::call::Replacements;
use super::platform::Simulated;
use super::thread::LayerThread;
use crate::simulator::{Requests, Statuses, native};
use crate::types::Request;

impl LayerThread<'_> {
    pub fn wait_for_requests(
        self,
        form: CompletionForm,
        requests: Requests,
        statuses: Statuses,
    ) -> MpiResult {
        let site = self.enter_function(if form == CompletionForm::All {
            "MPI_Waitall"
        } else {
            "MPI_Wait"
        });
        let fast_result = match self.get_mode() {
            Some(FastPathMode::Recording) => {
                fast_path::record_wait(&mut self.lock_state(), form, requests, Some(statuses))
            }
            Some(FastPathMode::Sampling) => {
                fast_path::try_wait(&mut self.lock_state(), form, requests, Some(statuses))
            }
            _ => None,
        };
        let native = |_: Replacements| Simulated::wait_for_requests(form, requests, statuses);
        fast_result.unwrap_or_else(|| {
            self.run_general_path(site, &native, |guard, _| {
                calls::wait_for_requests(guard, site, form, requests, Some(statuses))
            })
        })
    }

    pub fn test_requests(
        self,
        form: CompletionForm,
        requests: Requests,
        statuses: Statuses,
    ) -> Option<MpiResult> {
        let site = self.enter_function(if form == CompletionForm::All {
            "MPI_Testall"
        } else {
            "MPI_Test"
        });
        let handles: Vec<_> = requests.iter().collect();
        self.run_poll(
            site,
            DecisionKind::Poll,
            &|| native::test_requests(form, requests, statuses),
            |guard, result| {
                fast_path::report_test(guard, site, form, (requests, &handles), statuses, result)
            },
            |guard, _| {
                let (is_complete, result) =
                    calls::test_requests(guard, site, form, requests, Some(statuses))?;
                Ok(is_complete.then_some(result))
            },
        )
    }

    pub fn wait_for_selection(
        self,
        form: SelectionForm,
        requests: Requests,
        indices: &mut [i32],
        statuses: Statuses,
    ) -> Selection {
        let site = self.enter_function(if form == SelectionForm::Any {
            "MPI_Waitany"
        } else {
            "MPI_Waitsome"
        });
        let indices = RefCell::new(indices);
        let native = || {
            Some(Simulated::wait_for_selection(form, requests, &mut indices.borrow_mut(), statuses))
        };
        let selection = self.run_general_poll(site, &native, |guard, _| {
            let indices = &mut indices.borrow_mut();
            let arguments =
                SelectionArguments { form, requests, indices, statuses: Some(statuses) };
            calls::wait_for_selection(guard, site, arguments).map(Some)
        });
        selection.expect("a wait always has an answer")
    }

    pub fn test_selection(
        self,
        form: SelectionForm,
        requests: Requests,
        indices: &mut [i32],
        statuses: Statuses,
    ) -> Selection {
        let site = self.enter_function(if form == SelectionForm::Any {
            "MPI_Testany"
        } else {
            "MPI_Testsome"
        });
        let (handles, indices) = (Vec::from_iter(requests.iter()), RefCell::new(indices));
        let native = || {
            let selection =
                native::test_selection(form, requests, &mut indices.borrow_mut(), statuses);
            (selection != Selection::PENDING).then_some(selection)
        };
        let selection = self.run_poll(
            site,
            DecisionKind::Any,
            &native,
            |guard, selection| {
                let indices = &indices.borrow()[..selection.completed_count.unwrap_or(0)];
                let result = fast_path::report_selection(
                    guard,
                    site,
                    form,
                    (requests, &handles),
                    indices,
                    statuses,
                    selection.result,
                );
                Selection { result, ..selection }
            },
            |guard, _| {
                let indices = &mut indices.borrow_mut();
                let arguments =
                    SelectionArguments { form, requests, indices, statuses: Some(statuses) };
                calls::test_selection(guard, site, arguments).map(Some)
            },
        );
        selection.unwrap_or(Selection::PENDING)
    }

    pub fn get_status(self, request: Request, status: Statuses) -> Option<MpiResult> {
        let site = self.enter_function("MPI_Request_get_status");
        self.run_general_poll(site, &|| native::get_request_status(request, status), |guard, _| {
            calls::get_status(guard, site, request, Some(status))
        })
    }

    /// Returns the flag of `MPI_Request_get_status_all`.
    pub fn get_all_statuses(self, requests: Requests) -> MpiResult<bool> {
        let flag = Cell::new(false);
        let native = |replaced: Replacements| {
            flag.set(native::are_all_complete(replaced.requests.unwrap_or(requests)));
            Ok(())
        };
        self.run_general_path(
            self.enter_function("MPI_Request_get_status_all"),
            &native,
            |guard, call| Ok(calls::get_statuses(guard, call, requests)?),
        )?;
        Ok(flag.get())
    }

    pub fn cancel_request(self, request: Request) -> MpiResult {
        let site = self.enter_function("MPI_Cancel");
        let native = |_: Replacements| Simulated::cancel_request(request);
        self.run_general_path(site, &native, |guard, _| calls::cancel_request(guard, site, request))
    }

    pub fn free_request(self, request: Requests) -> MpiResult {
        let site = self.enter_function("MPI_Request_free");
        let native = |_: Replacements| {
            Simulated::free_request(Origin::Program, request.get(0))
                .map(|()| request.set(0, Request::NULL))
        };
        self.run_general_path(site, &native, |guard, _| calls::free_request(guard, site, request))
    }
}
