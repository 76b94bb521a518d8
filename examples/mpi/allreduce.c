/* Each rank integrates its share of 4 / (1 + x^2) over [0, 1], and an all-reduce gives every rank the sum: pi. */
#include <mpi.h>
#include <stdio.h>

#define STEPS 1000000

int main(int argc, char **argv) {
    int rank, ranks, neighbours, length;
    char host[MPI_MAX_PROCESSOR_NAME];
    double share = 0, pi;
    MPI_Comm machine;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Get_processor_name(host, &length);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_size(machine, &neighbours);

    for (int step = rank; step < STEPS; step += ranks) {
        double x = (step + 0.5) / STEPS;
        share += 4 / (1 + x * x) / STEPS;
    }
    MPI_Allreduce(&share, &pi, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    printf("rank %d of %d, one of %d on %s: pi = %.10f\n", rank, ranks, neighbours, host, pi);

    MPI_Finalize();
    return 0;
}
