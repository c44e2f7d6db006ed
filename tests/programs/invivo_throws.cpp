// ranks: 1; expect: clean
// An exception from a test must not reach the program's handler, where the child would continue.
#include <jitter.h>
#include <mpi.h>

#include <cstdio>
#include <numeric>
#include <stdexcept>
#include <vector>

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    std::vector<int> items{ 1, 2, 3 };
    auto read_out_of_range = [](void *state) { return static_cast<std::vector<int> *>(state)->at(3); };
    auto checked_sum = [](const void *list, size_t count, void *result) {
        auto first = static_cast<const int *>(list);
        if (*first < 0)
            throw std::domain_error("negative");
        *static_cast<long *>(result) = std::accumulate(first, first + count, 0L);
    };
    try {
        JITTER_TEST("throws", read_out_of_range, &items);
        JITTER_REDUCER("checked_sum", checked_sum, items.data(), items.size(), "i", "l");
    } catch (...) {
        std::puts("caught");
    }
    std::puts("done");
    MPI_Finalize();
}
