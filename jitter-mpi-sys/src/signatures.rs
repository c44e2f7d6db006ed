//! The table of MPI functions.

/// Invokes `$callback!` with the name and type of each parameter of an intercepted function.
macro_rules! with_parameters {
    ($callback:ident) => {
        $callback! {
            buffer: *mut c_void,
            count: Count,
            counts: *const c_void,
            displacements: *const c_void,
            datatype: Datatype,
            datatypes: *const c_void,
            peer: i32,
            tag: i32,
            receive_buffer: *mut c_void,
            receive_count: Count,
            receive_counts: *const c_void,
            receive_displacements: *const c_void,
            receive_datatype: Datatype,
            receive_datatypes: *const c_void,
            source: i32,
            receive_tag: i32,
            root: i32,
            operation: Operation,
            communicator: Communicator,
            communicator_slot: *mut Communicator,
            datatype_slot: *mut Datatype,
            request: Request,
            request_count: i32,
            requests: *mut Request,
            statuses: *mut RawStatus,
            flag: *mut i32,
            index: *mut i32,
            completed_count: *mut i32,
            indices: *mut i32,
            message: *mut c_void,
            handler: ErrorHandler,
            handler_function: *const c_void,
            handler_slot: *mut ErrorHandler,
            color: i32,
            key: i32,
            level: i32,
            exit_status: i32,
            path: *const c_char,
            access_mode: i32,
            opaque_1: RawArgument,
            opaque_2: RawArgument,
            opaque_3: RawArgument,
            opaque_4: RawArgument,
            opaque_5: RawArgument,
            opaque_6: RawArgument,
            opaque_7: RawArgument,
            opaque_8: RawArgument,
        }
    };
}
pub(crate) use with_parameters;

/// Invokes `$callback!` with the table of functions.
///
/// A row of `intercepted` lists functions with one signature, each as `Name` or as
/// `Name/Name_c` with its large-count form. `(..)` stands for arguments that are only passed on,
/// and `opaque_N` for a single one. `internal` has the functions that only the layer calls, and
/// `header` the macros of `jitter.h`, which have call sites too.
#[macro_export]
macro_rules! with_signatures {
    ($callback:ident) => { $callback! {
    intercepted {
      MPI_ {
        [Init Init_thread Session_init] (..);
        [Finalize] ();
        [Abort] (communicator, exit_status);
        [Pcontrol] (level, opaque_1, opaque_2, opaque_3, opaque_4, opaque_5, opaque_6, opaque_7);

        // Point to point.
        [Send/Send_c Ssend/Ssend_c Bsend/Bsend_c Rsend/Rsend_c]
            (buffer, count, datatype, peer, tag, communicator);
        [Isend/Isend_c Issend/Issend_c Ibsend/Ibsend_c Irsend/Irsend_c Irecv/Irecv_c
         Send_init/Send_init_c Ssend_init/Ssend_init_c Bsend_init/Bsend_init_c
         Rsend_init/Rsend_init_c Recv_init/Recv_init_c]
            (buffer, count, datatype, peer, tag, communicator, requests);
        [Recv/Recv_c] (buffer, count, datatype, peer, tag, communicator, statuses);
        [Sendrecv/Sendrecv_c] (buffer, count, datatype, peer, tag, receive_buffer, receive_count,
            receive_datatype, source, receive_tag, communicator, statuses);
        [Isendrecv/Isendrecv_c] (buffer, count, datatype, peer, tag, receive_buffer, receive_count,
            receive_datatype, source, receive_tag, communicator, requests);
        [Sendrecv_replace/Sendrecv_replace_c]
            (buffer, count, datatype, peer, tag, source, receive_tag, communicator, statuses);
        [Isendrecv_replace/Isendrecv_replace_c]
            (buffer, count, datatype, peer, tag, source, receive_tag, communicator, requests);
        [Probe] (peer, tag, communicator, statuses);
        [Mprobe] (peer, tag, communicator, message, statuses);
        [Iprobe] (peer, tag, communicator, flag, statuses);
        [Improbe] (peer, tag, communicator, flag, message, statuses);
        [Imrecv/Imrecv_c] (buffer, count, datatype, message, requests);
        [Pready Pready_list Pready_range] (..);

        // Requests.
        [Start Request_free Cancel] (requests);
        [Startall] (request_count, requests);
        [Wait] (requests, statuses);
        [Test] (requests, flag, statuses);
        [Waitall] (request_count, requests, statuses);
        [Testall Request_get_status_all] (request_count, requests, flag, statuses);
        [Waitany] (request_count, requests, index, statuses);
        [Testany Request_get_status_any] (request_count, requests, index, flag, statuses);
        [Waitsome Testsome Request_get_status_some]
            (request_count, requests, completed_count, indices, statuses);
        [Request_get_status] (request, flag, statuses);
        [Type_free] (datatype_slot);
        [Comm_set_errhandler Errhandler_set] (communicator, handler);
        [Comm_create_errhandler Errhandler_create] (handler_function, handler_slot);

        // Collectives.
        [Barrier] (communicator);
        [Ibarrier] (communicator, requests);
        [Bcast/Bcast_c] (receive_buffer, receive_count, receive_datatype, root, communicator);
        [Ibcast/Ibcast_c]
            (receive_buffer, receive_count, receive_datatype, root, communicator, requests);
        [Scatter/Scatter_c Gather/Gather_c] (buffer, count, datatype, receive_buffer,
            receive_count, receive_datatype, root, communicator);
        [Iscatter/Iscatter_c Igather/Igather_c] (buffer, count, datatype, receive_buffer,
            receive_count, receive_datatype, root, communicator, requests);
        [Scatterv/Scatterv_c] (buffer, counts, displacements, datatype, receive_buffer,
            receive_count, receive_datatype, root, communicator);
        [Iscatterv/Iscatterv_c] (buffer, counts, displacements, datatype, receive_buffer,
            receive_count, receive_datatype, root, communicator, requests);
        [Gatherv/Gatherv_c] (buffer, count, datatype, receive_buffer, receive_counts,
            receive_displacements, receive_datatype, root, communicator);
        [Igatherv/Igatherv_c] (buffer, count, datatype, receive_buffer, receive_counts,
            receive_displacements, receive_datatype, root, communicator, requests);
        [Allgather/Allgather_c Alltoall/Alltoall_c Neighbor_allgather/Neighbor_allgather_c
         Neighbor_alltoall/Neighbor_alltoall_c] (buffer, count, datatype, receive_buffer,
            receive_count, receive_datatype, communicator);
        [Iallgather/Iallgather_c Ialltoall/Ialltoall_c Ineighbor_allgather/Ineighbor_allgather_c
         Ineighbor_alltoall/Ineighbor_alltoall_c] (buffer, count, datatype, receive_buffer,
            receive_count, receive_datatype, communicator, requests);
        [Allgatherv/Allgatherv_c Neighbor_allgatherv/Neighbor_allgatherv_c] (buffer, count,
            datatype, receive_buffer, receive_counts, receive_displacements, receive_datatype,
            communicator);
        [Iallgatherv/Iallgatherv_c Ineighbor_allgatherv/Ineighbor_allgatherv_c] (buffer, count,
            datatype, receive_buffer, receive_counts, receive_displacements, receive_datatype,
            communicator, requests);
        [Alltoallv/Alltoallv_c Neighbor_alltoallv/Neighbor_alltoallv_c] (buffer, counts,
            displacements, datatype, receive_buffer, receive_counts, receive_displacements,
            receive_datatype, communicator);
        [Ialltoallv/Ialltoallv_c Ineighbor_alltoallv/Ineighbor_alltoallv_c] (buffer, counts,
            displacements, datatype, receive_buffer, receive_counts, receive_displacements,
            receive_datatype, communicator, requests);
        [Alltoallw/Alltoallw_c Neighbor_alltoallw/Neighbor_alltoallw_c] (buffer, counts,
            displacements, datatypes, receive_buffer, receive_counts, receive_displacements,
            receive_datatypes, communicator);
        [Ialltoallw/Ialltoallw_c Ineighbor_alltoallw/Ineighbor_alltoallw_c] (buffer, counts,
            displacements, datatypes, receive_buffer, receive_counts, receive_displacements,
            receive_datatypes, communicator, requests);
        [Reduce/Reduce_c]
            (buffer, receive_buffer, receive_count, datatype, operation, root, communicator);
        [Ireduce/Ireduce_c] (buffer, receive_buffer, receive_count, datatype, operation, root,
            communicator, requests);
        [Allreduce/Allreduce_c Reduce_scatter_block/Reduce_scatter_block_c Scan/Scan_c
         Exscan/Exscan_c]
            (buffer, receive_buffer, receive_count, datatype, operation, communicator);
        [Iallreduce/Iallreduce_c Ireduce_scatter_block/Ireduce_scatter_block_c Iscan/Iscan_c
         Iexscan/Iexscan_c]
            (buffer, receive_buffer, receive_count, datatype, operation, communicator, requests);
        [Reduce_scatter/Reduce_scatter_c]
            (buffer, receive_buffer, receive_counts, datatype, operation, communicator);
        [Ireduce_scatter/Ireduce_scatter_c]
            (buffer, receive_buffer, receive_counts, datatype, operation, communicator, requests);

        // Communicators.
        [Comm_dup] (communicator, communicator_slot);
        [Comm_idup] (communicator, communicator_slot, requests);
        [Comm_dup_with_info Comm_create Cart_sub Intercomm_merge]
            (communicator, opaque_1, communicator_slot);
        [Comm_idup_with_info] (communicator, opaque_1, communicator_slot, requests);
        [Comm_split] (communicator, color, key, communicator_slot);
        [Comm_create_group] (communicator, opaque_1, opaque_2, communicator_slot);
        [Comm_split_type] (communicator, opaque_1, opaque_2, opaque_3, communicator_slot);
        [Cart_create Graph_create Intercomm_create]
            (communicator, opaque_1, opaque_2, opaque_3, opaque_4, communicator_slot);
        [Dist_graph_create] (communicator, opaque_1, opaque_2, opaque_3, opaque_4, opaque_5,
            opaque_6, opaque_7, communicator_slot);
        [Dist_graph_create_adjacent] (communicator, opaque_1, opaque_2, opaque_3, opaque_4,
            opaque_5, opaque_6, opaque_7, opaque_8, communicator_slot);
        [Comm_free Comm_disconnect] (communicator_slot);
        [Comm_spawn Comm_spawn_multiple Comm_accept Comm_connect Comm_join Comm_create_from_group
         Intercomm_create_from_groups] (..);

        // One-sided communication.
        [Put/Put_c Get/Get_c Rput/Rput_c Rget/Rget_c Accumulate/Accumulate_c
         Raccumulate/Raccumulate_c Get_accumulate/Get_accumulate_c
         Rget_accumulate/Rget_accumulate_c Fetch_and_op Compare_and_swap Win_create/Win_create_c
         Win_allocate/Win_allocate_c Win_allocate_shared/Win_allocate_shared_c Win_create_dynamic
         Win_free Win_set_info Win_fence Win_start Win_complete Win_wait Win_test Win_lock
         Win_lock_all Win_unlock Win_unlock_all Win_flush Win_flush_all Win_flush_local
         Win_flush_local_all Win_sync] (..);

        // Files.
        [File_open] (communicator, path, access_mode, opaque_1, opaque_2);
        [File_read_shared/File_read_shared_c File_write_shared/File_write_shared_c
         File_iread_shared/File_iread_shared_c File_iwrite_shared/File_iwrite_shared_c
         File_read_all/File_read_all_c File_write_all/File_write_all_c
         File_read_at_all/File_read_at_all_c File_write_at_all/File_write_at_all_c
         File_read_ordered/File_read_ordered_c File_write_ordered/File_write_ordered_c
         File_read_all_begin/File_read_all_begin_c File_write_all_begin/File_write_all_begin_c
         File_read_at_all_begin/File_read_at_all_begin_c
         File_write_at_all_begin/File_write_at_all_begin_c
         File_read_ordered_begin/File_read_ordered_begin_c
         File_write_ordered_begin/File_write_ordered_begin_c File_iread_all/File_iread_all_c
         File_iwrite_all/File_iwrite_all_c File_iread_at_all/File_iread_at_all_c
         File_iwrite_at_all/File_iwrite_at_all_c File_close File_set_size File_preallocate
         File_set_info File_set_view File_set_atomicity File_sync File_seek_shared
         File_get_position_shared File_read_all_end File_write_all_end File_read_at_all_end
         File_write_at_all_end File_read_ordered_end File_write_ordered_end] (..);

        // Every other function that can wait for another rank, or be polled.
        [Buffer_detach/Buffer_detach_c Comm_detach_buffer/Comm_detach_buffer_c
         Session_detach_buffer/Session_detach_buffer_c Buffer_flush Comm_flush_buffer
         Session_flush_buffer Session_finalize Parrived Comm_set_info Lookup_name Barrier_init
         Bcast_init/Bcast_init_c Scatter_init/Scatter_init_c Scatterv_init/Scatterv_init_c
         Gather_init/Gather_init_c Gatherv_init/Gatherv_init_c Allgather_init/Allgather_init_c
         Allgatherv_init/Allgatherv_init_c Alltoall_init/Alltoall_init_c
         Alltoallv_init/Alltoallv_init_c Alltoallw_init/Alltoallw_init_c Reduce_init/Reduce_init_c
         Allreduce_init/Allreduce_init_c Reduce_scatter_init/Reduce_scatter_init_c
         Reduce_scatter_block_init/Reduce_scatter_block_init_c Scan_init/Scan_init_c
         Exscan_init/Exscan_init_c Neighbor_allgather_init/Neighbor_allgather_init_c
         Neighbor_allgatherv_init/Neighbor_allgatherv_init_c
         Neighbor_alltoall_init/Neighbor_alltoall_init_c
         Neighbor_alltoallv_init/Neighbor_alltoallv_init_c
         Neighbor_alltoallw_init/Neighbor_alltoallw_init_c] (..);
      }
      MPIX_ {
        [Comm_agree Comm_shrink Comm_revoke] (..);
        [Request_is_complete] (request);
      }
    }
    internal {
        Comm_create_keyval(copy: *const c_void, delete: *const c_void, key: *mut i32,
            state: *mut c_void);
        Comm_free_keyval(key: *mut i32);
        Comm_get_errhandler(communicator: Communicator, handler: *mut ErrorHandler);
        Comm_get_name(communicator: Communicator, name: *mut c_char, length: *mut i32);
        Comm_group(communicator: Communicator, group: *mut Group);
        Comm_rank(communicator: Communicator, rank: *mut i32);
        Comm_remote_group(communicator: Communicator, group: *mut Group);
        Comm_set_attr(communicator: Communicator, key: i32, value: *mut c_void);
        Comm_size(communicator: Communicator, size: *mut i32);
        Comm_test_inter(communicator: Communicator, flag: *mut i32);
        Errhandler_free(handler: *mut ErrorHandler);
        Grequest_complete(request: Request);
        Grequest_start(query: *const c_void, free: *const c_void, cancel: *const c_void,
            state: *mut c_void, request: *mut Request);
        Group_free(group: *mut Group);
        Group_size(group: Group, size: *mut i32);
        Group_translate_ranks(group: Group, count: i32, ranks: *const i32, target: Group,
            translated: *mut i32);
        Op_commutative(operation: Operation, flag: *mut i32);
        Pack(input: *mut c_void, count: i32, datatype: Datatype, output: *mut c_void,
            capacity: i32, position: *mut i32, communicator: Communicator);
        Pack_size(count: i32, datatype: Datatype, communicator: Communicator, size: *mut i32);
        Query_thread(level: *mut i32);
        Reduce_local(input: *mut c_void, accumulator: *mut c_void, count: i32, datatype: Datatype,
            operation: Operation);
        Test_cancelled(status: *mut RawStatus, flag: *mut i32);
        Type_get_contents(datatype: Datatype, integer_count: i32, address_count: i32,
            datatype_count: i32, integers: *mut i32, addresses: *mut isize,
            datatypes: *mut Datatype);
        Type_get_envelope(datatype: Datatype, integer_count: *mut i32, address_count: *mut i32,
            datatype_count: *mut i32, combiner: *mut i32);
        Type_get_extent_x(datatype: Datatype, lower_bound: *mut i64, extent: *mut i64);
        Type_get_name(datatype: Datatype, name: *mut c_char, length: *mut i32);
        Type_get_true_extent_x(datatype: Datatype, lower_bound: *mut i64, extent: *mut i64);
        Type_size_x(datatype: Datatype, size: *mut i64);
        Unpack(input: *const c_void, size: i32, position: *mut i32, output: *mut c_void,
            count: i32, datatype: Datatype, communicator: Communicator);
    }
    header { JITTER_ASSERT JITTER_TEST JITTER_REDUCER }
    } };
}
