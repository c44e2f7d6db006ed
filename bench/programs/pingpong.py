# Prints the nanoseconds that a wildcard message takes between two ranks.
from mpi4py import MPI

ROUND_COUNT = 50000
comm = MPI.COMM_WORLD
rank, buffer = comm.Get_rank(), bytearray(8)
comm.Barrier()
start_time = MPI.Wtime()
for _ in range(ROUND_COUNT):
    if rank == 0:
        comm.Send(buffer, 1)
    comm.Recv(buffer, MPI.ANY_SOURCE)
    if rank == 1:
        comm.Send(buffer, 0)
if rank == 0:
    print(f"result {(MPI.Wtime() - start_time) * 1e9 / (2 * ROUND_COUNT):.1f}")
