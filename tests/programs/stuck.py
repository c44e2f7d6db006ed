# ranks: 2; expect: hang
# Each rank waits for a message that the other never sends.
from mpi4py import MPI

comm = MPI.COMM_WORLD
if comm.Get_rank() == 0:
    comm.recv(source=1, tag=3)
else:
    comm.Irecv(bytearray(4), source=0, tag=4).Wait()
