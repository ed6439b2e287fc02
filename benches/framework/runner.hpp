// The parts of the framework that groups do not see.
#pragma once

#include "bench.hpp"

namespace bench {

// Times are seconds for one call, and NaN where the row has no such contender.
struct Result {
  std::string family, shape, peer_name;
  int threads;
  double work, ours, peer, aside, limit;
};

void set_threads(int count);
void free_arrays();

// One way to meet a limit: `repeats` runs of the job do as much as the row.
struct LimitJob {
  Job job;
  double repeats;
};
std::vector<LimitJob> limit_jobs(const Row &row);

Result measure(const Row &row, int rounds);

void print_heading(const Family &family, const Row &row);
void print_row(const Result &result);
void print_summaries(const std::vector<Result> &results);
void write_tsv(const std::string &path, const std::vector<Result> &results);

}  // namespace bench
