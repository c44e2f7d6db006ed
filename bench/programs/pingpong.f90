! Prints the nanoseconds that a wildcard message takes between two ranks.
program pingpong
  use mpi_f08
  implicit none
  integer, parameter :: round_count = 200000
  integer :: rank, i, buffer(2) = 0
  double precision :: start_time

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Barrier(MPI_COMM_WORLD)
  start_time = MPI_Wtime()
  do i = 1, round_count
    if (rank == 0) call MPI_Send(buffer, 2, MPI_INTEGER, 1, 0, MPI_COMM_WORLD)
    call MPI_Recv(buffer, 2, MPI_INTEGER, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    if (rank == 1) call MPI_Send(buffer, 2, MPI_INTEGER, 0, 0, MPI_COMM_WORLD)
  end do
  if (rank == 0) print '(a, f12.1)', 'result ', (MPI_Wtime() - start_time) * 1d9 / (2 * round_count)
  call MPI_Finalize()
end program pingpong
