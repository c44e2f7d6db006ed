use jitter_trace::{CommunicatorId, MILLISECOND, Nanos, Rank, WaitState};

use super::DetectorAction::{ReleaseHold, ReportDeadlock};
use super::*;
use crate::backend::Direction;
use crate::hold_kind::HoldKind::{self, Forced, Free};
use crate::test_support::{advance_clock, get_time};

const PROVABLE: WaitInfo = WaitInfo { is_provable: true, receive_bytes: 0, collective: None };

/// The first action other than polling: its rank, the action, and the elapsed milliseconds.
type Outcome = Option<(usize, DetectorAction, u64)>;

fn create_blocked_ranks(rank_count: usize, remote_hold: Option<Nanos>) -> Vec<QuiescenceDetector> {
    let shared = &*Box::leak(Box::default());
    let slots = &*Vec::from_iter((0..rank_count).map(|_| RankSlot::default())).leak();
    let create_detector = |slot_index: usize| {
        slots[slot_index].set_owner(Rank(slot_index as u32), 0);
        let node = NodeView { shared, slots, slot_index };
        let mut detector = QuiescenceDetector::new(node, remote_hold, 0, get_time);
        detector.publish_waiting(WaitState::Blocked, None);
        detector
    };
    (0..rank_count).map(create_detector).collect()
}

/// Lets `ranks` poll for `duration`. Each has its own element of `holds` and of `transfers`.
fn poll_for_duration(
    ranks: &mut [QuiescenceDetector],
    duration: Nanos,
    holds: &[Option<HoldKind>],
    info: WaitInfo,
    transfers: &[OpenTransfer],
) -> Outcome {
    let start_time = get_time();
    while get_time() - start_time < duration {
        let elapsed = (get_time() - start_time) / MILLISECOND;
        advance_clock(MILLISECOND / 10);
        for (rank, (detector, &hold)) in ranks.iter_mut().zip(holds).enumerate() {
            match detector.record_miss(hold) {
                DetectorAction::Poll => {}
                DetectorAction::DescribeWait => {
                    detector.describe_wait(info, transfers.get(rank..=rank).unwrap_or(&[]));
                }
                action => return Some((rank, action, elapsed)),
            }
        }
    }
    None
}

fn poll_ranks(
    ranks: &mut [QuiescenceDetector],
    holds: &[Option<HoldKind>],
    info: WaitInfo,
) -> Outcome {
    poll_for_duration(ranks, 2000 * MILLISECOND, holds, info, &[])
}

#[test]
fn a_hold_ends_as_soon_as_the_node_is_idle() {
    let outcome =
        poll_ranks(&mut create_blocked_ranks(3, None), &[Some(Free), None, None], PROVABLE);
    std::assert_matches!(outcome, Some((0, ReleaseHold(Free), 0..=1)));
}

#[test]
fn a_hold_continues_while_a_rank_is_running() {
    let mut ranks = create_blocked_ranks(3, None);
    ranks[2].publish_running();
    assert_eq!(poll_ranks(&mut ranks[..2], &[Some(Free), None], PROVABLE), None);
}

#[test]
fn free_holds_are_released_before_forced_ones() {
    let outcome =
        poll_ranks(&mut create_blocked_ranks(2, None), &[Some(Forced), Some(Free)], PROVABLE);
    std::assert_matches!(outcome, Some((1, ReleaseHold(Free), _)));
}

#[test]
fn other_nodes_prolong_a_hold_and_prevent_a_proof() {
    let create_ranks = || create_blocked_ranks(2, Some(20 * MILLISECOND));
    let outcome = poll_ranks(&mut create_ranks(), &[Some(Free), None], PROVABLE);
    std::assert_matches!(outcome, Some((0, ReleaseHold(_), 20..=22)));
    assert_eq!(poll_ranks(&mut create_ranks(), &[None; 2], PROVABLE), None);
}

#[test]
fn a_deadlock_is_proven_within_a_second() {
    let outcome = poll_ranks(&mut create_blocked_ranks(3, None), &[None; 3], PROVABLE);
    std::assert_matches!(outcome, Some((_, ReportDeadlock { is_first: true }, ..1000)));
}

#[test]
fn blocked_ranks_alone_are_no_deadlock() {
    let is_proven =
        |info| poll_ranks(&mut create_blocked_ranks(2, None), &[None; 2], info).is_some();
    assert!(!is_proven(WaitInfo { is_provable: false, ..PROVABLE }), "another thread may act");
    assert!(!is_proven(WaitInfo { receive_bytes: 1 << 30, ..PROVABLE }), "data may be in transit");
    let outcome = poll_ranks(&mut create_blocked_ranks(2, None)[..1], &[None], PROVABLE);
    assert_eq!(outcome, None, "rank 1 has not polled");
}

#[test]
fn a_collective_is_deadlocked_only_while_a_member_is_absent() {
    let get_id = |number| CollectiveId::new(CommunicatorId(77 << 32), number);
    let is_proven = |latest_number| {
        let mut ranks = create_blocked_ranks(2, None);
        ranks[0].node.get_own_slot().enter_collective(get_id(3));
        ranks[1].node.get_own_slot().enter_collective(get_id(latest_number));
        let info = WaitInfo { collective: Some(get_id(3)), ..PROVABLE };
        poll_ranks(&mut ranks, &[None; 2], info).is_some()
    };
    assert_eq!([2, 3, 4].map(is_proven), [true, false, false]);
}

#[test]
fn a_matched_transfer_prevents_a_proof() {
    let send = OpenTransfer::new(Direction::Send, Some(1), CommunicatorId(7), Some(5));
    let is_proven = |source, communicator, tag| {
        let receive =
            OpenTransfer::new(Direction::Receive, source, CommunicatorId(communicator), tag);
        let ranks = &mut create_blocked_ranks(3, None);
        poll_for_duration(ranks, 2000 * MILLISECOND, &[None; 3], PROVABLE, &[send, receive])
            .is_some()
    };
    assert!(!is_proven(Some(0), 7, Some(5)));
    assert!(!is_proven(None, 7, None));
    assert!(is_proven(Some(2), 7, Some(5)), "another source");
    assert!(is_proven(Some(0), 8, Some(5)), "another communicator");
    assert!(is_proven(Some(0), 7, Some(6)), "another tag");
}

#[test]
fn a_descheduled_rank_prevents_a_proof() {
    let mut ranks = create_blocked_ranks(2, None);
    assert_eq!(poll_for_duration(&mut ranks, 100 * MILLISECOND, &[None; 2], PROVABLE, &[]), None);
    assert_eq!(poll_ranks(&mut ranks[..1], &[None], PROVABLE), None);
    assert!(poll_ranks(&mut ranks, &[None; 2], PROVABLE).is_some());
}
