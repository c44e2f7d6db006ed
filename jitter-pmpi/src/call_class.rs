//! Which wrapper each intercepted function gets.

use jitter_core::backend::{CompletionForm, SelectionForm, SendMode};
use jitter_core::calls::ProbeKind;
use jitter_core::collectives::{CollectiveShape, CreationKind};
use jitter_mpi_sys::Call;
use jitter_trace::HeaderFlag;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CallClass {
    Init,
    SessionInit,
    Finalize,
    Abort,
    Pcontrol,
    Send(SendMode),
    Isend(SendMode),
    SendInit(SendMode),
    Recv,
    Irecv,
    RecvInit,
    Sendrecv,
    Isendrecv,
    Probe(ProbeKind),
    Iprobe(ProbeKind),
    Imrecv,
    Pready,
    Start,
    Wait(CompletionForm),
    Test(CompletionForm),
    WaitSelection(SelectionForm),
    TestSelection(SelectionForm),
    GetStatus,
    GetStatuses,
    IsComplete,
    RequestFree,
    Cancel,
    TypeFree,
    SetErrhandler,
    CreateErrhandler,
    Collective(CollectiveShape),
    Icollective(CollectiveShape),
    CommCreate(CreationKind),
    CommIdup,
    CommFree,
    FileOpen,
    /// A local call whose site tells the `jitter` command that the program makes it.
    Observed,
    /// A call that may block, and whose order is left to the MPI for this reason.
    Uncontrolled(HeaderFlag),
    /// Any other call that may block.
    Blocking,
}

impl CallClass {
    /// The class of the intercepted function `call`.
    #[inline(always)]
    pub fn from_call(call: Call) -> Self {
        const CLASSES: &[CallClass] = &{
            let mut classes = [CallClass::Blocking; Call::INTERCEPTED.len()];
            let mut index = 0;
            while index < classes.len() {
                classes[index] = classify_call(Call::INTERCEPTED[index].to_base_form());
                index += 1;
            }
            classes
        };
        CLASSES[call as usize]
    }
}

const fn classify_call(call: Call) -> CallClass {
    use Call::*;
    use CallClass as Class;
    use CollectiveShape as Shape;
    match call {
        Init | Init_thread => Class::Init,
        Session_init => Class::SessionInit,
        Finalize => Class::Finalize,
        Abort => Class::Abort,
        Pcontrol => Class::Pcontrol,

        Send => Class::Send(SendMode::Standard),
        Ssend => Class::Send(SendMode::Synchronous),
        Bsend => Class::Send(SendMode::Buffered),
        Rsend => Class::Send(SendMode::Ready),
        Isend => Class::Isend(SendMode::Standard),
        Issend => Class::Isend(SendMode::Synchronous),
        Ibsend => Class::Isend(SendMode::Buffered),
        Irsend => Class::Isend(SendMode::Ready),
        Send_init => Class::SendInit(SendMode::Standard),
        Ssend_init => Class::SendInit(SendMode::Synchronous),
        Bsend_init => Class::SendInit(SendMode::Buffered),
        Rsend_init => Class::SendInit(SendMode::Ready),
        Recv => Class::Recv,
        Irecv => Class::Irecv,
        Recv_init => Class::RecvInit,
        Sendrecv | Sendrecv_replace => Class::Sendrecv,
        Isendrecv | Isendrecv_replace => Class::Isendrecv,
        Probe => Class::Probe(ProbeKind::Plain),
        Mprobe => Class::Probe(ProbeKind::Matched),
        Iprobe => Class::Iprobe(ProbeKind::Plain),
        Improbe => Class::Iprobe(ProbeKind::Matched),
        Imrecv => Class::Imrecv,
        Pready | Pready_list | Pready_range => Class::Pready,

        Start | Startall => Class::Start,
        Wait => Class::Wait(CompletionForm::Single),
        Waitall => Class::Wait(CompletionForm::All),
        Test => Class::Test(CompletionForm::Single),
        Testall => Class::Test(CompletionForm::All),
        Waitany => Class::WaitSelection(SelectionForm::Any),
        Waitsome => Class::WaitSelection(SelectionForm::Some),
        Testany => Class::TestSelection(SelectionForm::Any),
        Testsome => Class::TestSelection(SelectionForm::Some),
        Request_get_status => Class::GetStatus,
        Request_get_status_all | Request_get_status_any | Request_get_status_some => {
            Class::GetStatuses
        }
        Request_is_complete => Class::IsComplete,
        Request_free => Class::RequestFree,
        Cancel => Class::Cancel,
        Type_free => Class::TypeFree,
        Comm_set_errhandler | Errhandler_set => Class::SetErrhandler,
        Comm_create_errhandler | Errhandler_create => Class::CreateErrhandler,

        Barrier => Class::Collective(Shape::Barrier),
        Ibarrier => Class::Icollective(Shape::Barrier),
        Bcast | Scatter => Class::Collective(Shape::FromRoot),
        Ibcast | Iscatter => Class::Icollective(Shape::FromRoot),
        Gather => Class::Collective(Shape::ToRoot),
        Igather => Class::Icollective(Shape::ToRoot),
        Scatterv | Gatherv => Class::Collective(Shape::RootedVector),
        Iscatterv | Igatherv => Class::Icollective(Shape::RootedVector),
        Allgather | Alltoall => Class::Collective(Shape::AllToAll),
        Iallgather | Ialltoall => Class::Icollective(Shape::AllToAll),
        Reduce => Class::Collective(Shape::Reduce),
        Ireduce => Class::Icollective(Shape::Reduce),
        Allreduce | Reduce_scatter_block => Class::Collective(Shape::Allreduce),
        Iallreduce | Ireduce_scatter_block => Class::Icollective(Shape::Allreduce),
        Reduce_scatter => Class::Collective(Shape::ReduceScatter),
        Ireduce_scatter => Class::Icollective(Shape::ReduceScatter),
        Allgatherv | Alltoallv | Alltoallw | Scan | Exscan | Neighbor_allgather
        | Neighbor_allgatherv | Neighbor_alltoall | Neighbor_alltoallv | Neighbor_alltoallw => {
            Class::Collective(Shape::Partial)
        }
        Iallgatherv | Ialltoallv | Ialltoallw | Iscan | Iexscan | Ineighbor_allgather
        | Ineighbor_allgatherv | Ineighbor_alltoall | Ineighbor_alltoallv | Ineighbor_alltoallw => {
            Class::Icollective(Shape::Partial)
        }

        Comm_dup | Comm_dup_with_info => Class::CommCreate(CreationKind::Duplicate),
        Comm_split
        | Comm_split_type
        | Comm_create
        | Cart_create
        | Cart_sub
        | Graph_create
        | Dist_graph_create
        | Dist_graph_create_adjacent
        | Intercomm_merge => Class::CommCreate(CreationKind::Collective),
        Comm_create_group => Class::CommCreate(CreationKind::Subgroup),
        Intercomm_create => Class::CommCreate(CreationKind::Intercommunicator),
        Comm_idup | Comm_idup_with_info => Class::CommIdup,
        Comm_free | Comm_disconnect => Class::CommFree,

        Comm_spawn
        | Comm_spawn_multiple
        | Comm_accept
        | Comm_connect
        | Comm_join
        | Comm_create_from_group
        | Intercomm_create_from_groups => Class::Uncontrolled(HeaderFlag::ExternalCommunicator),
        Fetch_and_op | Compare_and_swap | Win_lock | Win_lock_all | Accumulate | Raccumulate
        | Get_accumulate | Rget_accumulate => Class::Uncontrolled(HeaderFlag::OneSided),
        File_read_shared | File_write_shared | File_iread_shared | File_iwrite_shared => {
            Class::Uncontrolled(HeaderFlag::SharedFilePointer)
        }
        Put | Get | Rput | Rget => Class::Observed,
        File_open => Class::FileOpen,
        _ => Class::Blocking,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_call_that_the_scope_can_name_has_a_wrapper_and_is_documented() {
        let page = include_str!("../../docs/calls.md");
        for &name in jitter_config::CallName::ALL {
            let call = Call::INTERCEPTED.iter().find(|call| call.name() == name);
            assert!(
                call.is_some_and(|&call| CallClass::from_call(call) != CallClass::Blocking),
                "{name}"
            );
            assert!(page.contains(&format!("`{}`", &name["MPI_".len()..])), "{name}");
        }
    }
}
