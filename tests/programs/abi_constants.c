/* What mpi.h says of each constant and layout in the layer's table, in the table's order. */
#include <mpi.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define HANDLE(handle) (sizeof(MPI_Comm) == 4 ? (intptr_t)(uint32_t)(intptr_t)(handle) : (intptr_t)(handle))

size_t constants(intptr_t *out)
{
    const intptr_t all[] = {
        sizeof(MPI_Comm), sizeof(MPI_Request), sizeof(MPI_Datatype), sizeof(MPI_Status),
        offsetof(MPI_Status, MPI_SOURCE), offsetof(MPI_Status, MPI_TAG),
        offsetof(MPI_Status, MPI_ERROR), sizeof(MPI_Count),
        (intptr_t)MPI_STATUS_IGNORE, (intptr_t)MPI_STATUSES_IGNORE, (intptr_t)MPI_IN_PLACE,
        MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_PROC_NULL, MPI_UNDEFINED, MPI_THREAD_MULTIPLE,
        MPI_ERR_IN_STATUS, MPI_ERR_PENDING, MPI_MODE_RDONLY,
        HANDLE(MPI_COMM_WORLD), HANDLE(MPI_COMM_SELF), HANDLE(MPI_COMM_NULL),
        HANDLE(MPI_REQUEST_NULL), HANDLE(MPI_DATATYPE_NULL), HANDLE(MPI_PACKED), HANDLE(MPI_INT),
        HANDLE(MPI_SUM), HANDLE(MPI_PROD), HANDLE(MPI_MIN), HANDLE(MPI_MAX), HANDLE(MPI_LAND),
        HANDLE(MPI_BAND), HANDLE(MPI_LOR), HANDLE(MPI_BOR), HANDLE(MPI_LXOR), HANDLE(MPI_BXOR),
        HANDLE(MPI_MINLOC), HANDLE(MPI_MAXLOC), HANDLE(MPI_REPLACE), HANDLE(MPI_NO_OP),
        HANDLE(MPI_OP_NULL),
    };
    memcpy(out, all, sizeof all);
    return sizeof all / sizeof *all;
}

/* Keeps the MPI linked in. */
int (*const keep)(int *) = MPI_Initialized;
