// A group's command line, and the choice of rows.
#include <getopt.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include "runner.hpp"

namespace bench {
namespace {

constexpr const char *USAGE =
    "usage: %s [--threads 1,2] [--rounds N] [--tsv FILE] [--list]\n"
    "    [--shapes FILE] [--row 'FAMILY SHAPE']... [--random N [--seed N]] [FAMILY | 'FAMILY START-OF-SHAPE']...\n";

struct Options {
  std::vector<int> threads{1};
  int rounds = 5, random = 0, seed = 1;
  bool list = false, own_rows = false;
  std::string tsv;
  std::vector<std::string> rows, filters;
};

// Peers read these as they load, so the process starts again with them set.
void restart_with_peer_settings(char **argv) {
  if (std::getenv("CPUKERN_BENCH_RESTARTED")) return;
  setenv("CPUKERN_BENCH_RESTARTED", "1", true);
  // Idle workers spin through the gaps within a burst, and are asleep before the next contender's.
  setenv("GOMP_SPINCOUNT", "50000", true);
  setenv("KMP_BLOCKTIME", "2", true);
  setenv("OPENBLAS_THREAD_TIMEOUT", "22", true);
  // OpenBLAS must choose its own best kernels.
  unsetenv("OPENBLAS_CORETYPE");
  unsetenv("OPENBLAS_L2_SIZE");
  setenv("ORT_DISABLE_TELEMETRY", "1", true);
  execvp(argv[0], argv);
  throw std::runtime_error("cannot restart");
}

std::vector<std::string> split(std::istream &&stream, char separator) {
  std::vector<std::string> parts;
  for (std::string part; std::getline(stream >> std::ws, part, separator);) parts.push_back(part);
  return parts;
}

Options parse(int argc, char **argv) {
  const option known[] = {{"threads", 1, nullptr, 't'}, {"rounds", 1, nullptr, 'n'}, {"tsv", 1, nullptr, 'o'},
                          {"list", 0, nullptr, 'l'},    {"shapes", 1, nullptr, 'f'}, {"row", 1, nullptr, 'r'},
                          {"random", 1, nullptr, 'x'},  {"seed", 1, nullptr, 's'},   {}};
  Options options;
  for (int letter; (letter = getopt_long(argc, argv, "", known, nullptr)) != -1;) {
    switch (letter) {
      case 't':
        options.threads.clear();
        for (auto &count : split(std::istringstream(optarg), ',')) options.threads.push_back(Shape(count)[0]);
        break;
      case 'n':
        options.rounds = Shape(optarg)[0];
        break;
      case 'o':
        options.tsv = optarg;
        break;
      case 'l':
        options.list = true;
        break;
      case 'f':
        if (access(optarg, R_OK) != 0) throw std::invalid_argument(std::string("cannot read ") + optarg);
        for (auto &row : split(std::ifstream(optarg), '\n')) options.rows.push_back(row);
        break;
      case 'r':
        options.rows.push_back(optarg);
        break;
      case 'x':
        options.random = Shape(optarg)[0];
        break;
      case 's':
        options.seed = Shape(optarg)[0];
        break;
      default:
        std::fprintf(stderr, USAGE, argv[0]), std::exit(2);
    }
    options.own_rows |= letter == 'f' || letter == 'r' || letter == 'x';
  }
  options.filters.assign(argv + optind, argv + argc);
  return options;
}

bool passes(const std::vector<std::string> &filters, const std::string &row) {
  for (auto &filter : filters)
    if (filter == program_invocation_short_name || (row + " ").starts_with(filter + " ")) return true;
  return filters.empty();
}

std::vector<std::string> chosen_shapes(const Family &family, const Options &options) {
  std::vector<std::string> shapes;
  if (!options.own_rows) shapes = family.shapes;
  for (auto &row : options.rows)
    if (row.starts_with(family.name + " ")) shapes.push_back(row.substr(family.name.size() + 1));
  Random random(options.seed);
  for (int i = 0; i < options.random && family.random_shape; i++) shapes.push_back(family.random_shape(random));
  std::erase_if(shapes, [&](auto &shape) { return !passes(options.filters, family.name + " " + shape); });
  return shapes;
}

Result run_row(const Family &family, const std::string &shape, int rounds, bool first) try {
  Row row = family.build(Shape(shape));
  if (first) print_heading(family, row);
  Result result = measure(row, rounds);
  result.family = family.name;
  result.shape = shape;
  print_row(result);
  return result;
} catch (const std::exception &error) {
  throw std::runtime_error(family.name + " " + shape + " (" + family.legend + "): " + error.what());
}

void run(const Options &options) {
  std::vector<Result> results;
  for (int count : options.threads) {
    set_threads(count);
    for (const Family &family : families()) {
      if (family.single_threaded && count > 1) continue;
      size_t first = results.size();
      for (auto &shape : chosen_shapes(family, options)) {
        if (options.list)
          std::printf("%s %s\n", family.name.c_str(), shape.c_str());
        else
          results.push_back(run_row(family, shape, options.rounds, results.size() == first));
        free_arrays();
      }
    }
  }
  print_summaries(results);
  if (!options.tsv.empty()) write_tsv(options.tsv, results);
}

}  // namespace
}  // namespace bench

int main(int argc, char **argv) try {
  bench::restart_with_peer_settings(argv);
  bench::run(bench::parse(argc, argv));
} catch (const std::exception &error) {
  std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
  return 1;
}
