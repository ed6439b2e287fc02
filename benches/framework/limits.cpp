// The hardware's limits: bare instruction loops, a read loop and memcpy.
#include <cpukern.h>

#include <cstring>
#include <string_view>

#include "runner.hpp"

namespace bench {
namespace {

Job on_every_thread(std::function<void(size_t)> part) {
  if (threads() == 1) return [part] { part(0); };
  return [part] {
#pragma omp parallel for schedule(static, 1)
    for (int thread = 0; thread < threads(); thread++) part(thread);
  };
}

// A loop of `STEPS` steps, each with `CHAINS` multiply-adds of this many pairs.
struct PeakLoop {
  void (*run)();
  int pairs;
};
constexpr long STEPS = 20000, CHAINS = 12;

#ifdef __x86_64__
// clang-format off
// Every register starts at zero. `edge` comes before and after the loop.
#define PEAK_LOOP(pairs, step, edge) PeakLoop{[] {                                                              \
    long steps = STEPS;                                                                                         \
    asm volatile(edge "\n.irp i,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n pxor %%xmm\\i, %%xmm\\i\n.endr\n"       \
                 ".p2align 6\n1:\n" step "dec %0\n jnz 1b\n" edge                                               \
                 : "+r"(steps) :: "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", \
                   "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");                               \
  }, pairs}
#define SIX(instructions) ".irp i,0,1,2,3,4,5\n" instructions "\n.endr\n"
#define TWELVE(instructions) ".irp i,0,1,2,3,4,5,6,7,8,9,10,11\n" instructions "\n.endr\n"
#define FUSED(pairs, instruction, r) \
  PEAK_LOOP(pairs, TWELVE(instruction " %%" r "12, %%" r "13, %%" r "\\i"), "vzeroupper")
// Multiplies and adds compete for pipes, and in runs of six they lose less to that than in turns.
#define WIDENED(pairs, r)                                                       \
  PEAK_LOOP(pairs, ".rept 2\n" SIX("vpmaddwd %%" r "6, %%" r "7, %%" r "1\\i")  \
                   SIX("vpaddd %%" r "1\\i, %%" r "\\i, %%" r "\\i") ".endr\n", "vzeroupper")
#define SSE(pairs, multiply, add) \
  PEAK_LOOP(pairs, TWELVE("movaps %%xmm12, %%xmm14\n" multiply " %%xmm13, %%xmm14\n" add " %%xmm14, %%xmm\\i"), "")
// clang-format on

// Without a byte dot product, the exact way is to widen to 16 bits; without a bf16 one, to f32.
PeakLoop peak_loop(Limit limit, std::string_view isa) {
  bool wide = isa.starts_with("avx512");
  if (limit == Limit::int8) {
    if (isa == "portable") return SSE(8, "pmaddwd", "paddd");
    if (isa == "avx2") return WIDENED(16, "ymm");
    if (isa == "avx512") return WIDENED(32, "zmm");
    return wide ? FUSED(64, "vpdpbusd", "zmm") : FUSED(32, "%{vex%} vpdpbusd", "ymm");
  }
  if (isa == "portable") return SSE(4, "mulps", "addps");
  if (limit == Limit::bf16 && isa == "avx512bf16") return FUSED(32, "vdpbf16ps", "zmm");
  return wide ? FUSED(16, "vfmadd231ps", "zmm") : FUSED(8, "vfmadd231ps", "ymm");
}
#else
PeakLoop peak_loop(Limit, std::string_view) { return {}; }
#endif

using Vector [[gnu::vector_size(__BIGGEST_ALIGNMENT__), gnu::may_alias]] = uint64_t;
// Threads and streams divide a buffer in multiples of this.
constexpr size_t GRAIN = 8 * sizeof(Vector);

// Memory often gives more to several streams at once, and a cache to one.
template <size_t STREAMS>
void read(const char *start, size_t bytes) {
  constexpr size_t RUN = 8 / STREAMS;
  auto *vectors = reinterpret_cast<const Vector *>(start);
  size_t length = bytes / sizeof(Vector) / STREAMS;
  Vector sums[8] = {};
  for (size_t at = 0; at < length; at += RUN)
    for (size_t i = 0; i < 8; i++) sums[i] ^= vectors[i / RUN * length + at + i % RUN];
  for (size_t i = 1; i < 8; i++) sums[0] ^= sums[i];
  [[maybe_unused]] volatile Vector kept = sums[0];
}

std::vector<LimitJob> read_jobs(double bytes) {
  size_t each = (size_t(bytes) / threads() / GRAIN + 1) * GRAIN;
  const char *source = random_array<char>(each * threads());
  std::vector<LimitJob> jobs;
  size_t total = each * threads();
  for (auto loop : {read<1>, read<4>}) {
    jobs.push_back({[=] { loop(source, total); }, bytes / double(total)});
    auto part = [=](size_t thread) { loop(source + thread * each, each); };
    if (threads() > 1) jobs.push_back({on_every_thread(part), bytes / double(total)});
  }
  return jobs;
}

std::vector<LimitJob> copy_jobs(double bytes) {
  size_t total = size_t(bytes / 2), each = total / threads();
  char *from = random_array<char>(total), *to = random_array<char>(total);
  std::vector<LimitJob> jobs{{[=] { std::memcpy(to, from, total); }, 1}};
  auto part = [=](size_t thread) { std::memcpy(to + thread * each, from + thread * each, each); };
  if (threads() > 1) jobs.push_back({on_every_thread(part), 1});
  return jobs;
}

}  // namespace

std::vector<LimitJob> limit_jobs(const Row &row) {
  if (row.limit == Limit::none) return {};
  if (row.limit == Limit::read) return read_jobs(row.bytes);
  if (row.limit == Limit::copy) return copy_jobs(row.bytes);
  PeakLoop loop = peak_loop(row.limit, cpukern_isa());
  if (!loop.run) return {};
  double operations = 2.0 * loop.pairs * CHAINS * STEPS * threads();
  return {{on_every_thread([loop](size_t) { loop.run(); }), row.operations / operations}};
}

}  // namespace bench
