// Gives MPI the bf16 sum that it lacks, and checks an MPI_Allreduce with it. Run it with `make example-mpi`.
#include <cpukern.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { COUNT = 100003 };

static void add_bf16(void *input, void *output, int *count, MPI_Datatype *type) {
  (void)type;
  if (cpukern_reduce(CPUKERN_REDUCE_SUM, CPUKERN_BF16, input, output, *count) != CPUKERN_SUCCESS) {
    fprintf(stderr, "%s\n", cpukern_last_error());
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
}

// Exact up to 256 in magnitude, so the order in which MPI adds cannot change the sums of up to 32 ranks.
static uint16_t bf16_of(int whole) {
  float value = (float)whole;
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits >> 16;
}

static int contribution(int rank, int index) { return (index + 5 * rank) % 17 - 8; }

int main(int argc, char **argv) {
  int rank, ranks;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  // The ranks already share out the cores.
  cpukern_set_num_threads(1);

  MPI_Op bf16_sum;
  MPI_Op_create(add_bf16, /*commute=*/1, &bf16_sum);
  static uint16_t values[COUNT];
  for (int i = 0; i < COUNT; i++) values[i] = bf16_of(contribution(rank, i));
  MPI_Allreduce(MPI_IN_PLACE, values, COUNT, MPI_UINT16_T, bf16_sum, MPI_COMM_WORLD);
  MPI_Op_free(&bf16_sum);

  int wrong = 0;
  for (int i = 0; i < COUNT; i++) {
    int sum = 0;
    for (int other = 0; other < ranks; other++) sum += contribution(other, i);
    wrong += values[i] != bf16_of(sum);
  }
  printf("rank %d of %d on %s: %d of %d bf16 sums are wrong\n", rank, ranks, cpukern_isa(), wrong, COUNT);
  MPI_Finalize();
  return wrong != 0;
}
