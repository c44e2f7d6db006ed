# ranks: 3; expect: hang
# The wildcard can take rank 2's only message. A thread sleeps meanwhile, as a BLAS pool does.
import ctypes
import threading
import time

from mpi4py import MPI

libc = ctypes.CDLL(None)
semaphore = ctypes.create_string_buffer(64)
libc.sem_init(semaphore, 0, 0)
threading.Thread(target=libc.sem_wait, args=(semaphore,), daemon=True).start()

comm = MPI.COMM_WORLD
comm.Barrier()
if comm.Get_rank() == 0:
    comm.recv(source=MPI.ANY_SOURCE, tag=0)
    comm.recv(source=2, tag=0)
else:
    time.sleep(0.1 * (comm.Get_rank() - 1))
    comm.send(None, dest=0, tag=0)
