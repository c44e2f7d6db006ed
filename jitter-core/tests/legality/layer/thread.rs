//! How the wrappers of one thread enter the core, and the calls that begin and end a rank.

use std::cell::Cell;

use jitter_core::backend::MpiResult;
use jitter_core::calls::{self, CallResult};
use jitter_core::fast_path::FastPathMode;
use jitter_core::finalize::{self, FinalizeOrder};
use jitter_core::{ThreadKey, fallback};
use jitter_trace::DecisionKind;

use super::call::{Call, NativeCall, Replacements, Site};
use super::process::{Guard, Process};
use crate::simulator::runtime::with_world;
use crate::types::Communicator;
use crate::verdict::{Situation, record_situation};

/// The MPI as one thread of the program sees it.
#[derive(Clone, Copy)]
pub struct LayerThread<'a> {
    pub process: &'a Process<'a>,
    /// The index among the threads of the job. That of a main thread is its rank.
    pub index: usize,
}

impl<'a> LayerThread<'a> {
    pub fn is_main_thread(self) -> bool {
        self.index == self.process.rank
    }

    pub(super) fn get_mode(self) -> Option<FastPathMode> {
        self.process.fast_path_mode.get()
    }

    /// Begins the program's call of `function_name`.
    pub(super) fn enter_function(self, function_name: &'static str) -> Site {
        with_world(|world| world.get_thread().function_name = function_name);
        Site { function_name, thread_index: self.index }
    }

    /// The state, for the fast path.
    pub(super) fn lock_state(self) -> Guard<'a> {
        self.process.lock_state(ThreadKey(self.index))
    }

    /// The state, for the general path.
    pub(super) fn prepare_state(self) -> Guard<'a> {
        let mut guard = self.lock_state();
        calls::prepare_call(&mut guard);
        if self.process.scenario.has_threads() {
            fallback::observe_thread(&mut guard, ThreadKey(self.index));
            self.process
                .has_several_callers
                .update(|has_several| has_several || !self.is_main_thread());
        }
        guard
    }

    /// Makes the call at `site` through `handle_call`, or through `native` if that declines.
    pub(super) fn run_general_path(
        self,
        site: Site,
        native: &NativeCall,
        handle_call: impl FnOnce(&mut Guard, &Call) -> CallResult,
    ) -> MpiResult {
        Call::with_native(site, None, native, |call| self.run_call(call, handle_call))
    }

    pub(super) fn run_call(
        self,
        call: &Call,
        handle_call: impl FnOnce(&mut Guard, &Call) -> CallResult,
    ) -> MpiResult {
        let mut guard = self.prepare_state();
        let result = handle_call(&mut guard, call);
        calls::resolve_call(&mut guard, call, result)
    }

    /// Makes a poll that `handle_call` answers, or `native` if that declines. `None` is "not yet".
    pub(super) fn run_general_poll<T>(
        self,
        site: Site,
        native: &dyn Fn() -> Option<T>,
        handle_call: impl FnOnce(&mut Guard, &Call) -> CallResult<Option<T>>,
    ) -> Option<T> {
        let answer = Cell::new(None);
        let forward = |_: Replacements| {
            answer.set(native());
            Ok(())
        };
        self.run_general_path(site, &forward, |guard, call| {
            handle_call(guard, call).map(|handled| answer.set(handled))
        })
        .expect("the error of a poll is part of its answer");
        answer.take()
    }

    /// [`Self::run_general_poll`], unless the poll window lets `native` answer a poll of `kind`.
    pub(super) fn run_poll<T>(
        self,
        site: Site,
        kind: DecisionKind,
        native: &dyn Fn() -> Option<T>,
        report_success: impl FnOnce(&mut Guard, T) -> T,
        handle_call: impl FnOnce(&mut Guard, &Call) -> CallResult<Option<T>>,
    ) -> Option<T> {
        let header = self.process.get_header();
        if self.get_mode().is_none() || !self.process.get_poll_window().admits_poll(header, kind) {
            return self.run_general_poll(site, native, handle_call);
        }
        record_situation(Situation::PollInsideWindow, true);
        let Some(answer) = native() else {
            header.increment_misses(kind);
            return None;
        };
        Some(report_success(&mut self.lock_state(), answer))
    }

    /// `MPI_Init`, and the calls that set the program's error handlers.
    pub fn initialize_rank(self) {
        self.process.create_state(ThreadKey(self.index));
        let (scenario, mut guard) = (self.process.scenario, self.prepare_state());
        if scenario.has_unknown_import {
            fallback::observe_unknown_import(&mut guard, "MPIX_Stream_create");
        }
        if scenario.has_error_handler {
            fallback::observe_handler_creation(&mut guard);
            fallback::observe_handler_change(&mut guard, Communicator::WORLD);
        }
        if scenario.has_self_handler {
            fallback::observe_handler_change(&mut guard, Communicator::SELF);
        }
    }

    pub fn set_profiling_level(self, level: i32) {
        calls::set_profiling_level(&mut self.prepare_state(), level);
    }

    pub fn finalize_rank(self) -> MpiResult {
        let has_stacked_tool = self.process.scenario.model.quirks.has_stacked_tool;
        let order = if has_stacked_tool { FinalizeOrder::Wrapped } else { FinalizeOrder::Plain };
        let run_delete_callback = |_: Replacements| {
            let mut guard = self.prepare_state();
            finalize::drain_rank(&mut guard, order);
            finalize::close_rank(&mut guard);
            Ok(())
        };
        self.run_general_path(
            self.enter_function("MPI_Finalize"),
            &run_delete_callback,
            |guard, call| Ok(finalize::finalize(guard, call, order)?),
        )
    }
}
