//! Answers the program's own polls: its tests and nonblocking probes.

use jitter_trace::{DecisionKind, HeaderFlag, WaitState};

use super::blocking::block_until;
use super::deferred::serve_deferred;
use super::idle::{handle_miss, publish_wait};
use super::wait_target::WaitTarget;
use crate::backend::MpiBackend;
use crate::scheduler::{PendingDecision, PollAnswer, PollContext};
use crate::state::{RankState, StateGuard};

/// One poll of the program. `R` is a request handle.
pub struct ProgramPoll<'a, R> {
    pub kind: DecisionKind,
    pub answer: PollAnswer,
    pub target: WaitTarget<'a, R>,
    /// Whether every hold must end in this poll.
    pub must_decide: bool,
}

/// `None` is "not yet", as it is from `attempt`. By rule 7 this never sleeps, except in a replay.
#[inline]
pub fn answer_poll<B: MpiBackend, G: StateGuard<B>, T>(
    guard: &mut G,
    poll: ProgramPoll<B::Request>,
    mut attempt: impl FnMut(&mut G, &mut PollContext) -> Option<T>,
) -> Option<T> {
    let released_hold = guard.threads.current.released_hold.take();
    let mut context =
        PollContext { released_hold, must_decide: poll.must_decide, active_hold: None };
    let result = match poll.answer {
        PollAnswer::AwaitSuccess => {
            let mut timer = PendingDecision::FORCED_TIMER;
            let result =
                block_until(guard, poll.target, |guard, context| match attempt(guard, context) {
                    None => guard.scheduler.try_abandon_forced(&mut timer, context).then_some(None),
                    success => Some(success),
                });
            // Rule 6: the timer may expire before the holds that keep the poll from succeeding.
            if result.is_none() && poll.must_decide {
                serve_deferred(guard, &mut context);
                attempt(guard, &mut context)
            } else {
                result
            }
        }
        PollAnswer::Actual => {
            serve_deferred(guard, &mut context);
            attempt(guard, &mut context)
        }
        PollAnswer::NotYet => {
            serve_deferred(guard, &mut context);
            guard.own_handles.drive_progress();
            None
        }
    };
    if result.is_none() {
        guard.header.record_miss(poll.kind, poll.target.site, poll.answer == PollAnswer::NotYet);
        guard.threads.current.streak.add_misses(1);
        if context.active_hold.is_some() {
            guard.threads.current.streak.extend_batch();
        }
        if guard.is_polling {
            report_idle(guard, &poll.target, &context);
        }
        try_open_poll_window(guard);
    }
    result
}

/// A rank whose polls keep missing counts as idle: for holds, but never for a deadlock.
#[inline]
fn report_idle<B: MpiBackend>(
    guard: &mut impl StateGuard<B>,
    target: &WaitTarget<B::Request>,
    context: &PollContext,
) {
    let is_hold_waiting = context.active_hold.is_some() || guard.detector.is_any_rank_holding();
    if !guard.threads.current.streak.should_report_idle(is_hold_waiting) {
        return;
    }
    if guard.detector.state() != WaitState::Polling {
        publish_wait(guard, WaitState::Polling, target);
    }
    let miss_count = guard.threads.current.streak.miss_count();
    guard.threads.current.released_hold = handle_miss(guard, target, context, miss_count);
    if guard.is_oversubscribed {
        guard.unlocked(B::yield_processor);
    }
}

/// Opens the window if the next polls are not to be perturbed, and the MPI can answer them alone.
#[inline]
fn try_open_poll_window<B: MpiBackend>(state: &mut RankState<B>) {
    let poll_count = state
        .scheduler
        .count_skippable_polls(&state.threads.current.streak, state.is_oversubscribed);
    // A hold waits for this rank to read the node's state. Foreign polls are not counted as misses.
    if poll_count > 0
        && state.matcher.is_empty()
        && state.requests.totals.proxy_count == 0
        && !state.threads.is_multiple
        && !state.detector.is_any_rank_holding()
        && !state.header.has_flag(HeaderFlag::ExternalCommunicator)
    {
        state.held_polls.clear();
        state.threads.current.streak.add_misses(poll_count);
        state.poll_window.open(state.header, poll_count);
    }
}
