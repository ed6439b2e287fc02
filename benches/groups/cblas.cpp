// kernel_cblas.h: the calls of a mixture-of-experts engine's worker, and products of ordinary matrices.
#include <kernel_cblas.h>

#include <stdexcept>

#include "onednn.hpp"

namespace bench {
namespace {

using namespace onednn;
using dnnl::memory;

constexpr int32_t NO_OFFSET = 0;

// `tokens` rows against each of `blocks` packed blocks of weights, one call each. Many blocks make the weights cold.
struct Experts {
  long tokens, width, depth, blocks;
  // C is a narrow block of a wide matrix.
  long ldc = std::max(2048L, width);
  memory a = tensor({tokens, depth}, Type::s8, Tag::ab), b = tensor({depth, width}, Type::s8, Tag::ba);
  memory c = tensor({{tokens, width}, Type::s32, {ldc, 1}});

  explicit Experts(const Shape &shape) : tokens(shape[0]), width(shape[1]), depth(shape[2]), blocks(shape[3]) {}

  Job calls(decltype(&decode_cblas_gemm_s8s8s32) gemm, const char *weights, size_t block_bytes) const {
    return [=, *this, left = data<int8_t>(a), output = data<int32_t>(c)] {
      for (long block = 0; block < blocks; block++)
        gemm(KernelCblasRowMajor, KernelCblasNoTrans, KernelCblasTrans, KernelCblasFixOffset, tokens, width, depth, 1,
             left, depth, 0, weights + block * block_bytes, depth, 0, 0, output, ldc, &NO_OFFSET);
    };
  }

  Job int8() const {
    size_t block_bytes = get_reorder_B_size(KernelCblasRowMajor, KernelCblasNoTrans, depth, width);
    char *weights = random_array<char>(block_bytes * blocks);
    for (long block = 0; block < blocks; block++)
      reorder_B_gemm(KernelCblasColMajor, KernelCblasNoTrans, depth, width, depth, data<int8_t>(b),
                     weights + block * block_bytes);
    return calls(tokens == 1 ? decode_cblas_gemm_s8s8s32 : prefill_cblas_gemm_s8s8s32, weights, block_bytes);
  }

  Job int4() const {
    size_t block_bytes = depth * width / 2;
    return calls(tokens == 1 ? decode_int4_cblas_gemm_s8s8s32 : prefill_int4_cblas_gemm_s8s8s32,
                 random_array<char>(block_bytes * blocks), block_bytes);
  }

  Job peer() const {
    dnnl::matmul::primitive_desc matmul(engine(), a.get_desc(), laid_out(b), c.get_desc());
    std::vector<Job> jobs;
    for (long block = 0; block < blocks; block++) {
      memory packed = tensor(matmul.weights_desc());
      job(dnnl::reorder(b, packed), {{DNNL_ARG_FROM, b}, {DNNL_ARG_TO, packed}})();
      jobs.push_back(job(dnnl::matmul(matmul), {{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, packed}, {DNNL_ARG_DST, c}}));
    }
    return [jobs] {
      for (const Job &call : jobs) call();
    };
  }

  Row row(int weight_bits, std::vector<Contender> peers = {}) const {
    double weights = double(width) * depth * blocks;
    return {.ours = weight_bits == 4 ? int4() : int8(),
            .peers = peers,
            .operations = 2 * tokens * weights,
            .bytes = weights * weight_bits / 8,
            .limit = tokens == 1 ? Limit::read : Limit::int8};
  }
};

Row int8_beside_onednn(const Shape &shape) {
  Experts experts(shape);
  return experts.row(8, {{"oneDNN matmul", experts.peer()}});
}

Row int8_beside_limit(const Shape &shape) { return Experts(shape).row(8); }

Row int4_beside_int8(const Shape &shape) {
  Experts experts(shape);
  return experts.row(4, {{"our int8", experts.int8()}});
}

Row int4_beside_limit(const Shape &shape) { return Experts(shape).row(4); }

KERNEL_CBLAS_TRANSPOSE transpose(char letter) {
  if (letter != 'N' && letter != 'T') throw std::invalid_argument("a transpose is N or T");
  return letter == 'T' ? KernelCblasTrans : KernelCblasNoTrans;
}

// T is the engine's way: each column of B is contiguous.
Row packing(const Shape &shape) {
  auto trans = transpose(shape.word(0)[0]);
  size_t n = shape[1], k = shape[2], blocks = shape[3], ldb = trans == KernelCblasTrans ? k : n;
  size_t packed_bytes = get_reorder_B_size(KernelCblasRowMajor, trans, k, n);
  char *from = random_array<char>(k * n * blocks), *to = random_array<char>(packed_bytes * blocks);
  Job ours = [=] {
    for (size_t block = 0; block < blocks; block++)
      reorder_B_gemm(KernelCblasRowMajor, trans, k, n, ldb, from + block * k * n, to + block * packed_bytes);
  };
  return {.ours = ours, .bytes = 2.0 * k * n * blocks, .limit = Limit::copy};
}

Row ordinary_product(const Shape &shape) {
  char form_a = shape.word(0).at(0), form_b = shape.word(0).at(1);
  auto trans_a = transpose(form_a), trans_b = transpose(form_b);
  size_t m = shape[1], n = shape[2], k = shape[3], lda = form_a == 'T' ? m : k, ldb = form_b == 'T' ? k : n;
  auto *a = random_array<int8_t>(m * k), *b = random_array<int8_t>(k * n);
  auto *c = random_array<int32_t>(m * n);
  Job ours = [=] {
    check(cpukern_cblas_gemm_s8s8s32(KernelCblasRowMajor, trans_a, trans_b, KernelCblasFixOffset, m, n, k, 1, a, lda, 0,
                                     b, ldb, 0, 0, c, n, &NO_OFFSET));
  };
  Job peer = [=] { dnnl::gemm_s8s8s32(form_a, form_b, 'F', m, n, k, 1, a, lda, 0, b, ldb, 0, 0, c, n, &NO_OFFSET); };
  return {.ours = ours, .peers = {{"dnnl_gemm_s8s8s32", peer}}, .operations = 2.0 * m * n * k, .limit = Limit::int8};
}

std::vector<std::string> ordinary_shapes() {
  std::vector<std::string> shapes;
  for (std::string form : {"NN ", "NT ", "TN ", "TT "})
    for (const char *sizes : {"8 8 8", "32 32 32", "100 75 130", "256 256 256", "8 2048 2048", "2048 2048 2048"})
      shapes.push_back(form + sizes);
  return shapes;
}

std::string random_ordinary(Random &random) {
  std::string form{char(random.among({'N', 'T'})), char(random.among({'N', 'T'})), ' '};
  return form + words({random.size(8, 2048), random.size(8, 2048), random.size(8, 2048)});
}

auto random_experts(int fewest_tokens, int most_tokens, int narrow, int wide) {
  return [=](Random &random) {
    int tokens = random.size(fewest_tokens, most_tokens), width = random.among({narrow, wide});
    int depth = 128 * random.size(3, 112), megabytes = tokens > 8 ? 4 : random.among({0, 200});
    return words({tokens, width, depth, std::max(1, (megabytes << 20) / width / depth)});
  };
}

}  // namespace

std::vector<Family> families() {
  const std::string experts = "tokens, block width, depth, blocks";
  const bool alone = true;
  return {
      {"expert",
       experts,
       int8_beside_onednn,
       {"1 32 7168 2", "1 32 7168 1024", "1 64 768 8", "2 32 4096 64", "4 64 2048 64", "7 64 1536 64", "13 32 2048 64",
        "32 32 7168 32", "100 64 1408 16", "320 32 7168 8", "320 64 2048 16"},
       random_experts(1, 320, 32, 64),
       alone},
      {"decode_i8",
       experts,
       int8_beside_limit,
       {"1 32 7168 1", "1 64 2048 2", "1 32 7168 1024", "1 64 2048 2048", "1 32 384 16384"},
       random_experts(1, 1, 32, 64),
       alone},
      {"prefill_i8",
       experts,
       int8_beside_limit,
       {"32 32 7168 32", "33 64 2048 32", "128 64 4096 8", "320 32 7168 8", "320 64 2048 16"},
       random_experts(32, 320, 32, 64),
       alone},
      {"decode_i4",
       experts,
       int4_beside_int8,
       {"1 256 7168 128", "1 1024 2048 128"},
       random_experts(1, 1, 256, 1024),
       alone},
      {"prefill_i4",
       experts,
       int4_beside_limit,
       {"32 256 7168 4", "33 1024 2048 2", "320 256 7168 1", "320 1024 2048 1"},
       random_experts(32, 320, 256, 1024),
       alone},
      {"reorder_b",
       "transpose, block width, depth, blocks",
       packing,
       {"T 32 7168 1", "T 64 2048 1", "T 32 7168 256", "T 64 2048 512", "N 64 2048 1", "N 4096 4096 4"},
       [](Random &random) {
         std::string transpose = random.among({0, 0, 1}) ? "N " : "T ";
         return transpose + words({random.among({32, 64, 256}), 128 * random.size(3, 112), random.size(1, 64)});
       },
       alone},
      {"cblas_gemm", "transposes, m, n, k", ordinary_product, ordinary_shapes(), random_ordinary},
  };
}

}  // namespace bench
