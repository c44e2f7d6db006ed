# ranks: 4; expect: differ
# Rank 0 prints the order in which it receives from senders that start 2 ms apart. It also makes
# a call that mpi4py emulates on an MPI that lacks it, unless a preloaded library exports the name.
import time

from mpi4py import MPI

comm = MPI.COMM_WORLD
rank = comm.Get_rank()
comm.Bcast(bytearray(8))
comm.Barrier()
if rank == 0:
    print(*[comm.recv(source=MPI.ANY_SOURCE) for _ in range(comm.Get_size() - 1)])
else:
    time.sleep(0.002 * rank)
    comm.send(rank, dest=0)
try:
    MPI.Request.Get_status_all([])
    comm.Isendrecv(bytearray(1), MPI.PROC_NULL, 0, bytearray(1), MPI.PROC_NULL).Wait()
except NotImplementedError:
    pass
