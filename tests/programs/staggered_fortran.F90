! ranks: 4; expect: differ
! Rank 0 prints the order in which it receives from senders that start 2 ms apart.
! -DF08 or -DMODULE chooses the binding, and -DLIBRARY leaves out the main program.
subroutine staggered() bind(c)
#if defined(F08)
  use mpi_f08
#elif defined(MODULE)
  use mpi
#endif
  use, intrinsic :: iso_c_binding, only: c_int
  implicit none
#if !defined(F08) && !defined(MODULE)
  include 'mpif.h'
#endif
  interface
    integer(c_int) function usleep(us) bind(c)
      import :: c_int
      integer(c_int), value :: us
    end function usleep
  end interface
#ifdef F08
  type(MPI_Request) :: request
#else
  integer :: request
#endif
  integer :: rank, size, i, ierr
  integer, asynchronous :: order(64)

  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  call MPI_Comm_size(MPI_COMM_WORLD, size, ierr)
  if (rank == 0) call MPI_Irecv(order(1), 1, MPI_INTEGER, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, request, ierr)
  call MPI_Barrier(MPI_COMM_WORLD, ierr)
  if (rank == 0) then
    do i = 2, size - 1
      call MPI_Recv(order(i), 1, MPI_INTEGER, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierr)
    end do
    call MPI_Wait(request, MPI_STATUS_IGNORE, ierr)
    print '(*(i0, :, " "))', order(1:size - 1)
  else
    ierr = usleep(2000 * rank)
    call MPI_Send(rank, 1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, ierr)
  end if
  call MPI_Finalize(ierr)
end subroutine staggered

#ifndef LIBRARY
program main
  interface
    subroutine staggered() bind(c)
    end subroutine staggered
  end interface
  call staggered()
end program main
#endif
