! ranks: 4; expect: wrong
! In each of three panels rank 0 polls with MPI_Testany for a row swap, a scaling and an update,
! which are sent 10 ms apart, and applies them as they come. Only the second panel swaps rows,
! and the update adds the same amount to both rows, so it commutes with the swap.
! Breaks when the second panel's scaling is reported before its swap.
program testany_pivot_update
  use mpi_f08
  use, intrinsic :: iso_c_binding, only: c_int
  implicit none
  interface
    integer(c_int) function usleep(us) bind(c)
      import :: c_int
      integer(c_int), value :: us
    end function usleep
  end interface
  type(MPI_Request) :: requests(3)
  integer, asynchronous :: inbox(3)
  integer :: rank, panel, peer, which, left, operand, ignored, rows(2), shift
  logical :: done

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  rows = [1, 5]
  shift = 0
  do panel = 1, 3
    call MPI_Barrier(MPI_COMM_WORLD)
    if (rank == 0) then
      do peer = 1, 3
        call MPI_Irecv(inbox(peer), 1, MPI_INTEGER, peer, panel, MPI_COMM_WORLD, requests(peer))
      end do
      left = 3
      do while (left > 0)
        call MPI_Testany(3, requests, which, done, MPI_STATUS_IGNORE)
        if (.not. done) cycle
        left = left - 1
        ! A finished request is null, and an applied operand is marked with -1.
        do peer = 1, 3
          if (requests(peer) /= MPI_REQUEST_NULL .or. inbox(peer) < 0) cycle
          if (peer == 1 .and. inbox(peer) == 1) rows = rows([2, 1])
          if (peer == 2) rows(1) = rows(1) * inbox(peer)
          if (peer == 3) shift = shift + inbox(peer)
          inbox(peer) = -1
        end do
      end do
    else
      ignored = usleep(int(10000 * (rank - 1), c_int))
      operand = rank
      if (rank == 1) operand = merge(1, 0, panel == 2)
      call MPI_Send(operand, 1, MPI_INTEGER, 0, panel, MPI_COMM_WORLD)
    end if
  end do
  if (rank == 0) print '(a, 2(1x, i0))', 'rows', rows + shift
  call MPI_Finalize()
  if (rank == 0 .and. any(rows + shift /= [29, 11])) stop 1
end program testany_pivot_update
