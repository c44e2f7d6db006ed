// ranks: 3; expect: crash
// A logging library and a solver wrap the same communicator. The logger's flush takes one record
// per rank with a matched probe for any tag; the solver sends its halo 20 ms after logging.
// Breaks with an uncaught exception when the flush takes a halo for a log record.
#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <mpi.h>

#include <chrono>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

namespace net {
class Channel {
public:
    explicit Channel(MPI_Comm comm) : comm_(comm) {}

    void send(const std::string &bytes, int to, int tag) const
    {
        MPI_Send(bytes.data(), static_cast<int>(bytes.size()), MPI_CHAR, to, tag, comm_);
    }

    std::string receive(int from = MPI_ANY_SOURCE, int tag = MPI_ANY_TAG) const
    {
        MPI_Message message;
        MPI_Status status;
        int length;
        MPI_Mprobe(from, tag, comm_, &message, &status);
        MPI_Get_count(&status, MPI_CHAR, &length);
        std::string bytes(length, '\0');
        MPI_Mrecv(&bytes[0], length, MPI_CHAR, &message, &status);
        return bytes;
    }

private:
    MPI_Comm comm_;
};
} // namespace net

namespace logging {
void write(const net::Channel &channel, int level, const std::string &text)
{
    channel.send(std::to_string(level) + " " + text, 0, level);
}

int flush(const net::Channel &channel, int records)
{
    std::vector<int> per_level(4);
    for (int i = 0; i < records; i++)
        per_level.at(std::stoi(channel.receive()))++;
    return per_level[1];
}
} // namespace logging

int main(int argc, char **argv)
{
    constexpr int halo_tag = 99;
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Barrier(MPI_COMM_WORLD);
    const net::Channel world(MPI_COMM_WORLD);
    if (rank == 0) {
        std::cout << logging::flush(world, size - 1) << " notices\n";
        for (int peer = 1; peer < size; peer++)
            world.receive(peer, halo_tag);
    } else {
        logging::write(world, 1, "mesh loaded");
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
        world.send("halo", 0, halo_tag);
    }
    MPI_Finalize();
}
