// Jacobi iteration for Laplace's equation in a box that is cut along its last axis. Ranks exchange faces straight
// from their Kokkos views, and in the end compare their slabs with what one rank computes alone.
//
//     tutti_run -n 4 ./stencil
#include <ucc/api/tutti.h>
#include <ucc/api/tutti/kokkos.hpp>

#include <cmath>
#include <cstdio>
#include <vector>

constexpr int nx = 20, ny = 14, nz = 31, steps = 40;

static void check(ucc_status_t status)
{
    if (status != UCC_OK)
        throw std::runtime_error(ucc_status_string(status));
}

// The planes from `first` on, and one more on each side for the boundary or a neighbour's face.
template <class Layout> struct Slab {
    using Grid = Kokkos::View<double ***, Layout, Kokkos::HostSpace>;
    using Range = Kokkos::RangePolicy<Kokkos::DefaultHostExecutionSpace>;
    int first, planes;
    Grid now{"now", nx + 2, ny + 2, size_t(planes + 2)}, next{"next", nx + 2, ny + 2, size_t(planes + 2)};

    Slab(int first_plane, int end_plane) : first(first_plane), planes(end_plane - first_plane)
    {
        for (int j = 0; j < ny + 2; j++)
            for (int k = 0; k < planes + 2; k++)
                now(0, j, k) = next(0, j, k) = std::sin(0.3 * j) + 0.1 * (first + k);
    }

    // Returns the sum of the squared changes.
    double sweep()
    {
        const Grid from = now, to = next;
        auto update = [=](int i, double &sum) {
            for (int j = 1; j <= ny; j++) {
                for (size_t k = 1; k + 1 < from.extent(2); k++) {
                    to(i, j, k) = (from(i - 1, j, k) + from(i + 1, j, k) + from(i, j - 1, k) + from(i, j + 1, k) +
                                   from(i, j, k - 1) + from(i, j, k + 1)) /
                                  6;
                    sum += std::pow(to(i, j, k) - from(i, j, k), 2);
                }
            }
        };
        double residual = 0;
        Kokkos::parallel_reduce(Range(1, nx + 1), update, residual);
        std::swap(now, next);
        return residual;
    }

    tutti::KokkosBuffer face(int k) const
    {
        return tutti::KokkosBuffer(Kokkos::subview(now, std::make_pair(1, nx + 1), std::make_pair(1, ny + 1), k));
    }
};

// A broadcast among two ranks is a send on one and a receive on the other.
static ucc_coll_req_h post_transfer(const tutti_world_t &world, const tutti::KokkosBuffer &face, int from, int to)
{
    ucc_coll_args_t args{};
    args.mask = UCC_COLL_ARGS_FIELD_ACTIVE_SET | UCC_COLL_ARGS_FIELD_TAG;
    args.coll_type = UCC_COLL_TYPE_BCAST;
    args.src.info = face.info();
    args.root = args.tag = from;
    args.active_set = {uint64_t(from), to - from, 2};
    ucc_coll_req_h request;
    check(ucc_collective_init_and_post(&args, &request, world.team));
    return request;
}

template <class Layout> static void exchange_faces(const tutti_world_t &world, const Slab<Layout> &slab)
{
    const int rank = world.rank;
    const tutti::KokkosBuffer below = slab.face(0), bottom = slab.face(1);
    const tutti::KokkosBuffer top = slab.face(slab.planes), above = slab.face(slab.planes + 1);
    std::vector<ucc_coll_req_h> requests;
    if (rank > 0) {
        requests.push_back(post_transfer(world, bottom, rank, rank - 1));
        requests.push_back(post_transfer(world, below, rank - 1, rank));
    }
    if (world.rank + 1 < world.size) {
        requests.push_back(post_transfer(world, top, rank, rank + 1));
        requests.push_back(post_transfer(world, above, rank + 1, rank));
    }
    for (ucc_coll_req_h request : requests) {
        check(tutti_collective_wait(world.context, request));
        check(ucc_collective_finalize(request));
    }
}

static double sum_over_ranks(const tutti_world_t &world, double value)
{
    const tutti::KokkosBuffer buffer{Kokkos::View<double, Kokkos::HostSpace>(&value)};
    ucc_coll_args_t args{};
    args.mask = UCC_COLL_ARGS_FIELD_FLAGS;
    args.flags = UCC_COLL_ARGS_FLAG_IN_PLACE;
    args.coll_type = UCC_COLL_TYPE_ALLREDUCE;
    args.op = UCC_OP_SUM;
    args.dst.info = buffer.info();
    check(tutti_collective_run(world.context, world.team, &args));
    return value;
}

template <class Layout> static bool solve(const tutti_world_t &world)
{
    Slab<Layout> mine(nz * world.rank / world.size, nz * (world.rank + 1) / world.size), whole(0, nz);
    double residual = 0, expected = 0, wrong = 0;
    for (int step = 0; step < steps; step++) {
        exchange_faces(world, mine);
        residual = sum_over_ranks(world, mine.sweep());
        expected = whole.sweep();
    }
    for (int i = 1; i <= nx; i++)
        for (int j = 1; j <= ny; j++)
            for (int k = 1; k <= mine.planes; k++)
                wrong += mine.now(i, j, k) != whole.now(i, j, mine.first + k);
    wrong = sum_over_ranks(world, wrong);
    if (world.rank == 0)
        std::printf("%u ranks: residual %.12g, alone %.12g, %g cells differ\n", world.size, residual, expected, wrong);
    return wrong == 0 && std::abs(residual - expected) < 1e-12 * expected;
}

int main(int argc, char **argv)
{
    Kokkos::ScopeGuard kokkos(argc, argv);
    tutti_world_t *world;
    check(tutti_world_create(UCC_THREAD_SINGLE, nullptr, &world));
    if (world->size > nz)
        throw std::runtime_error("more ranks than planes");
    // Neighbours need not agree on the layout.
    bool right = world->rank % 2 ? solve<Kokkos::LayoutLeft>(*world) : solve<Kokkos::LayoutRight>(*world);
    check(tutti_world_destroy(world));
    return right ? 0 : 1;
}
