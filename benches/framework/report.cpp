// The table, the summary lines and the TSV file.
#include <cpukern.h>

#include <cmath>
#include <cstdio>
#include <stdexcept>

#include "runner.hpp"

namespace bench {

static double share_of_limit(const Result &result) { return result.limit / result.ours; }

static double ratio(const Result &result) {
  return std::isnan(result.peer) ? share_of_limit(result) : result.peer / result.ours;
}

static void print_cell(int width, int decimals, double value) {
  if (std::isnan(value))
    std::printf(" %*s", width, "-");
  else
    std::printf(" %*.*f", width, decimals, value);
}

static void print_time(double seconds) { print_cell(10, seconds < 1e-5 ? 3 : 1, seconds * 1e6); }

void print_heading(const Family &family, const Row &row) {
  std::printf("\n%s (%s) on %s, threads %d\n", family.name.c_str(), family.legend.c_str(), cpukern_isa(), threads());
  std::string aside = row.aside.job ? row.aside.name + " us" : "";
  std::printf("%-34s %10s %10s %10s %8s %8s %7s %7s  %s\n", "shape", "ours us", "peer us", aside.c_str(),
              row.operations ? "Gop/s" : "GB/s", "limit", "% of it", "ratio", "fastest peer");
}

void print_row(const Result &result) {
  std::printf("%-34s", (result.family + " " + result.shape).c_str());
  for (double seconds : {result.ours, result.peer, result.aside}) print_time(seconds);
  for (double seconds : {result.ours, result.limit}) print_cell(8, 1, result.work / seconds / 1e9);
  print_cell(7, 0, 100 * share_of_limit(result));
  print_cell(7, 2, ratio(result));
  std::printf("  %s\n", result.peer_name.c_str());
  std::fflush(stdout);
}

void print_summaries(const std::vector<Result> &results) {
  if (!results.empty()) std::puts("");
  for (size_t next = 0; next < results.size();) {
    const Result &first = results[next];
    double logarithms = 0, worst = NAN, rows = 0;
    for (; next < results.size() && results[next].family == first.family && results[next].threads == first.threads;
         next++, rows++) {
      logarithms += std::log(ratio(results[next]));
      worst = std::fmin(worst, ratio(results[next]));
    }
    std::printf("summary %s geomean %.3f worst %.3f threads %d\n", first.family.c_str(), std::exp(logarithms / rows),
                worst, first.threads);
  }
}

void write_tsv(const std::string &path, const std::vector<Result> &results) {
  std::FILE *file = std::fopen(path.c_str(), "w");
  if (!file) throw std::runtime_error("cannot write " + path);
  std::fputs("family\tshape\tisa\tthreads\twork\tours_s\tpeer_s\taside_s\tlimit_s\tratio\tpeer\n", file);
  for (const Result &r : results)
    std::fprintf(file, "%s\t%s\t%s\t%d\t%g\t%g\t%g\t%g\t%g\t%g\t%s\n", r.family.c_str(), r.shape.c_str(), cpukern_isa(),
                 r.threads, r.work, r.ours, r.peer, r.aside, r.limit, ratio(r), r.peer_name.c_str());
  if (std::fclose(file) != 0) throw std::runtime_error("cannot write " + path);
}

}  // namespace bench
