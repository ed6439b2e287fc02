// Contenders take turns in short bursts, so that a slow spell of the machine hits all alike. Each keeps its best
// median.
#include <cpukern.h>
#include <omp.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <stdexcept>

#include "runner.hpp"

// Present only in the groups that use OpenBLAS.
extern "C" [[gnu::weak]] void openblas_set_num_threads(int count);

namespace bench {

constexpr double BURST_SECONDS = 0.01;
// Short calls are timed in batches of about this length, which hides the clock's own cost.
constexpr double SAMPLE_SECONDS = 20e-6;
// A call this long is its own burst.
constexpr double LONG_CALL_SECONDS = 0.1;
// Enough for the last contender's idle workers to stop spinning.
constexpr int SETTLE_MICROSECONDS = 4000;

static int thread_count = 1;

int threads() { return thread_count; }

void set_threads(int count) {
  if (count < 1) throw std::invalid_argument("a thread count must be at least 1");
  check(cpukern_set_num_threads(thread_count = count));
  omp_set_num_threads(count);
  if (openblas_set_num_threads) openblas_set_num_threads(count);
}

void refused() { throw std::runtime_error(cpukern_last_error()); }

static double seconds_for(const Job &job, long calls) {
  auto start = std::chrono::steady_clock::now();
  for (long call = 0; call < calls; call++) job();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

static double burst_median(const Job &job) {
  if (threads() > 1) usleep(SETTLE_MICROSECONDS);
  if (double first = seconds_for(job, 1); first > LONG_CALL_SECONDS) return first;
  std::vector<double> samples;
  long calls = 1;
  for (double spent = 0; spent < BURST_SECONDS || samples.size() < 3;) {
    double seconds = seconds_for(job, calls);
    spent += seconds;
    if (seconds < SAMPLE_SECONDS / 2)
      calls *= 2;
    else
      samples.push_back(seconds / double(calls));
  }
  auto middle = samples.begin() + samples.size() / 2;
  std::nth_element(samples.begin(), middle, samples.end());
  return *middle;
}

Result measure(const Row &row, int rounds) {
  Result result{{}, {}, {}, threads(), row.operations ? row.operations : row.bytes, NAN, NAN, NAN, NAN};
  auto improve = [](double &best, double seconds) { best = std::fmin(best, seconds); };
  std::vector<LimitJob> limits = limit_jobs(row);
  std::vector<double> peers(row.peers.size(), NAN);
  std::string earlier_error = cpukern_last_error();
  for (int round = 0; round < rounds; round++) {
    improve(result.ours, burst_median(row.ours));
    // This catches the functions that have no status.
    if (earlier_error != cpukern_last_error()) refused();
    for (size_t i = 0; i < peers.size(); i++) {
      bool hopeless = round >= 2 && peers[i] > 2 * result.peer;
      if (!hopeless) improve(peers[i], burst_median(row.peers[i].job));
      improve(result.peer, peers[i]);
      if (result.peer == peers[i]) result.peer_name = row.peers[i].name;
    }
    if (row.aside.job) improve(result.aside, burst_median(row.aside.job));
    for (const LimitJob &limit : limits) improve(result.limit, burst_median(limit.job) * limit.repeats);
  }
  return result;
}

}  // namespace bench
