// cpukern_gemm beside oneDNN and OpenBLAS, and the planner's choice beside every other kernel.
#include <cblas.h>
#include <cpukern.h>

#include <algorithm>
#include <memory>
#include <stdexcept>

#include "bench.hpp"
#include "onednn.hpp"

namespace bench {
namespace {

using onednn::Type;

struct Types {
  std::string name;
  cpukern_dtype a, b, c;
  Type peer_a, peer_b, peer_c;
  size_t size;
  Limit peak;
};

// oneDNN has no u8 x u8, so its u8 x s8 stands in.
const Types TYPES[] = {
    {"f32", CPUKERN_F32, CPUKERN_F32, CPUKERN_F32, Type::f32, Type::f32, Type::f32, 4, Limit::f32},
    {"f16", CPUKERN_F16, CPUKERN_F16, CPUKERN_F16, Type::f16, Type::f16, Type::f16, 2, Limit::f32},
    {"bf16", CPUKERN_BF16, CPUKERN_BF16, CPUKERN_F32, Type::bf16, Type::bf16, Type::f32, 2, Limit::bf16},
    {"bf16out", CPUKERN_BF16, CPUKERN_BF16, CPUKERN_BF16, Type::bf16, Type::bf16, Type::bf16, 2, Limit::bf16},
    {"u8s8", CPUKERN_U8, CPUKERN_I8, CPUKERN_I32, Type::u8, Type::s8, Type::s32, 1, Limit::int8},
    {"s8s8", CPUKERN_I8, CPUKERN_I8, CPUKERN_I32, Type::s8, Type::s8, Type::s32, 1, Limit::int8},
    {"u8u8", CPUKERN_U8, CPUKERN_U8, CPUKERN_U32, Type::u8, Type::s8, Type::s32, 1, Limit::int8}};

const Types &types_named(const std::string &name) {
  for (const Types &types : TYPES)
    if (types.name == name) return types;
  throw std::invalid_argument("no such type");
}

constexpr const char *LEGEND = "type, form (N or T for A, then N, T or P for a packed B), m n k batches multis";

// Dense operands, which every contender shares.
struct Problem {
  Types types;
  bool transpose_a, transpose_b, packed;
  int m, n, k, batches, multis;
  dnnl::memory a, b, c;

  Problem(const Types &of, const Shape &shape, int repeats = 1)
      : types(of),
        transpose_a(shape.word(1)[0] == 'T'),
        transpose_b(shape.word(1)[1] == 'T'),
        packed(shape.word(1)[1] == 'P'),
        m(shape[2]),
        n(shape[3]),
        k(shape[4]),
        batches(shape[5]),
        multis(shape[6] * repeats),
        a(tensor(batches, m, k, types.peer_a, transpose_a)),
        b(tensor(1, k, n, types.peer_b, transpose_b)),
        c(tensor(batches, m, n, types.peer_c, false)) {}

  // oneDNN is fastest with the fewest dimensions.
  dnnl::memory tensor(int count, int rows, int columns, Type type, bool transposed) const {
    using onednn::Tag;
    if (!transpose_a) rows *= count, count = 1;
    if (batches > 1 && transpose_a)
      return onednn::tensor({multis, count, rows, columns}, type, transposed ? Tag::abdc : Tag::abcd);
    if (multis > 1) return onednn::tensor({multis, rows, columns}, type, transposed ? Tag::acb : Tag::abc);
    return onednn::tensor({rows, columns}, type, transposed ? Tag::ba : Tag::ab);
  }

  cpukern_gemm_problem described() const {
    cpukern_gemm_problem p{};
    p.struct_size = sizeof p, p.a_type = types.a, p.b_type = types.b, p.c_type = types.c, p.alpha = 1;
    p.transpose_a = transpose_a, p.transpose_b = transpose_b;
    p.m = m, p.n = n, p.k = k, p.batches = batches, p.multis = multis;
    p.lda = transpose_a ? m : k, p.ldb = transpose_b ? k : n, p.ldc = n;
    p.a_batch_stride = p.m * k, p.a_multi_stride = p.a_batch_stride * batches, p.b_multi_stride = p.k * n;
    p.c_batch_stride = p.m * n, p.c_multi_stride = p.c_batch_stride * batches;
    return p;
  }
};

Job ours(const Problem &problem, const std::string &kernel = "") {
  auto name = std::make_shared<std::string>(kernel);
  cpukern_gemm_problem p = problem.described();
  if (!kernel.empty()) p.kernel = name->c_str();
  void *a = problem.a.get_data_handle(), *b = problem.b.get_data_handle(), *c = problem.c.get_data_handle();
  if (!problem.packed) return [p, a, b, c, name] { check(cpukern_gemm(&p, a, b, c, nullptr)); };
  cpukern_packed_b *handle;
  check(cpukern_gemm_pack_b(&p, b, &handle));
  std::shared_ptr<cpukern_packed_b> packed(handle, cpukern_packed_b_free);
  return [p, a, packed, c, name] { check(cpukern_gemm_packed(&p, a, packed.get(), c, nullptr)); };
}

// Calls `product(a, b, c, rows)` for each B, or for each batch if their rows do not line up.
template <class In, class Out, class Product>
Job for_each_product(const Problem &p, Product product) {
  int calls = p.transpose_a ? p.batches : 1, rows = p.m * p.batches / calls;
  auto *a = onednn::data<In>(p.a), *b = onednn::data<In>(p.b);
  auto *c = onednn::data<Out>(p.c);
  return [=, n = size_t(p.n), k = size_t(p.k), multis = p.multis] {
    for (int multi = 0, i = 0; multi < multis; multi++)
      for (int call = 0; call < calls; call++, i++)
        product(a + k * rows * i, b + k * n * multi, c + n * rows * i, rows);
  };
}

void add_openblas(const Problem &p, std::vector<Contender> &peers) {
  auto ta = p.transpose_a ? CblasTrans : CblasNoTrans, tb = p.transpose_b ? CblasTrans : CblasNoTrans;
  int n = p.n, k = p.k, lda = p.transpose_a ? p.m : k, ldb = p.transpose_b ? k : n;
  peers.push_back({"cblas_sgemm", for_each_product<float, float>(p, [=](float *a, float *b, float *c, int m) {
                     cblas_sgemm(CblasRowMajor, ta, tb, m, n, k, 1, a, lda, b, ldb, 0, c, n);
                   })});
  if (p.m * p.batches > 1) return;
  peers.push_back({"cblas_sgemv", for_each_product<float, float>(p, [=](float *a, float *b, float *c, int) {
                     cblas_sgemv(CblasRowMajor, tb == CblasTrans ? CblasNoTrans : CblasTrans, n * k / ldb, ldb, 1, b,
                                 ldb, a, 1, 0, c, 1);
                   })});
}

Job dnnl_gemm(const Problem &p) {
  char ta = p.transpose_a ? 'T' : 'N', tb = p.transpose_b ? 'T' : 'N';
  int n = p.n, k = p.k, lda = p.transpose_a ? p.m : k, ldb = p.transpose_b ? k : n;
  if (p.types.a == CPUKERN_F32)
    return for_each_product<float, float>(
        p, [=](float *a, float *b, float *c, int m) { dnnl_sgemm(ta, tb, m, n, k, 1, a, lda, b, ldb, 0, c, n); });
  return for_each_product<int8_t, int32_t>(p, [=, is_signed = p.types.a == CPUKERN_I8](int8_t *a, int8_t *b, int32_t *c,
                                                                                       int m) {
    int32_t offset = 0;
    if (is_signed)
      dnnl_gemm_s8s8s32(ta, tb, 'F', m, n, k, 1, a, lda, 0, b, ldb, 0, 0, c, n, &offset);
    else
      dnnl_gemm_u8s8s32(ta, tb, 'F', m, n, k, 1, reinterpret_cast<uint8_t *>(a), lda, 0, b, ldb, 0, 0, c, n, &offset);
  });
}

// With a packed B, the peers that cannot pack still count.
std::vector<Contender> peers_of(const Problem &p) {
  std::vector<Contender> peers;
  onednn::Arguments arguments{{DNNL_ARG_SRC, p.a}, {DNNL_ARG_WEIGHTS, p.b}, {DNNL_ARG_DST, p.c}};
  dnnl::matmul::primitive_desc matmul(onednn::engine(), p.a.get_desc(),
                                      p.packed ? onednn::laid_out(p.b) : p.b.get_desc(), p.c.get_desc(), {}, true);
  if (onednn::is_tuned(matmul)) peers.push_back({"oneDNN matmul", onednn::converted_beforehand(matmul, arguments)});
  if (p.types.size != 2) peers.push_back({"oneDNN gemm", dnnl_gemm(p)});
  if (p.types.size == 4) add_openblas(p, peers);
  return peers;
}

Row row_of(const Problem &p, bool streams) {
  double weights = double(p.multis) * p.n * p.k;
  if (streams) return {.ours = ours(p), .bytes = weights * double(p.types.size), .limit = Limit::read};
  return {.ours = ours(p), .operations = 2 * weights * p.m * p.batches, .limit = p.types.peak};
}

template <bool streams>
Row against_peers(const Shape &shape) {
  Problem problem(types_named(shape.word(0)), shape);
  Row row = row_of(problem, streams);
  row.peers = peers_of(problem);
  // Where the peers have no kernel for a half type, their f32 stands in.
  if (row.peers.empty()) row.peers = peers_of(Problem(types_named("f32"), shape));
  return row;
}

// Kernels of older instruction sets are left out, as they never win.
Row against_other_kernels(const Shape &shape) {
  // Forcing costs a search by name, which is longer for later kernels. So a call repeats a small product until that
  // is not felt.
  double multiply_adds = 1;
  for (size_t i = 2; i <= 6; i++) multiply_adds *= shape[i];
  Problem problem(types_named(shape.word(0)), shape, int(std::clamp(8e6 / multiply_adds, 1.0, 512.0)));
  Row row = row_of(problem, false);
  cpukern_gemm_problem p = problem.described();
  std::vector<cpukern_gemm_kernel> kernels(128);
  size_t count;
  check(cpukern_gemm_list_kernels(&p, problem.packed, nullptr, 0, kernels.data(), kernels.size(), &count));
  std::string best = kernels[0].name, level = best.substr(0, best.find('_') + 1);
  for (size_t i = 1; i < count; i++)
    if (std::string name = kernels[i].name; name.starts_with(level))
      row.peers.push_back({name.substr(level.size()), ours(problem, name)});
  return row;
}

// Each type in each form, on sizes that take turns.
std::vector<std::string> spread(const std::vector<std::string> &forms, const std::vector<std::string> &sizes,
                                size_t each) {
  std::vector<std::string> shapes;
  size_t next = 0;
  for (const Types &types : TYPES)
    for (const std::string &form : forms)
      for (size_t i = 0; i < each; i++) shapes.push_back(types.name + " " + form + " " + sizes[next++ % sizes.size()]);
  return shapes;
}

std::string random_row(Random &random, std::initializer_list<int> sizes) {
  const char *forms[] = {"NN", "NN", "NP", "NP", "NT", "NT", "TN", "TT"};
  return TYPES[random.between(0, 6)].name + " " + forms[random.between(0, 7)] + " " + words(sizes);
}

std::string random_small(Random &r) {
  return random_row(r, {r.size(4, 64), r.size(4, 64), r.size(4, 64), r.among({1, 1, 1, 16}), r.among({1, 1, 1, 16})});
}
std::string random_few_rows(Random &r) {
  return random_row(r, {r.size(1, 16), 64 * r.size(12, 128), 64 * r.size(12, 128), 1, 1});
}
std::string random_large(Random &r) {
  return random_row(r, {r.size(128, 2048), r.size(128, 2048), r.size(128, 2048), 1, 1});
}

}  // namespace

std::vector<Family> families() {
  std::vector<std::string> small{"4 4 4 1 1",    "8 8 8 1 1",    "16 16 16 1 1", "32 32 32 1 1",
                                 "64 64 64 1 1", "13 27 50 1 1", "48 7 33 1 1",  "5 60 21 1 1",
                                 "8 8 8 1 64",   "24 40 16 8 4", "57 45 63 1 1"};
  std::vector<std::string> few_rows{"1 768 768 1 1",   "1 4096 4096 1 1",  "2 3072 768 1 1",  "4 1024 4096 1 1",
                                    "8 2048 2048 1 1", "16 4096 4096 1 1", "1 2048 1536 1 1", "16 768 3072 1 1",
                                    "1 8192 3000 6 1", "11 1000 1100 1 1", "3 8192 8192 1 1"};
  std::vector<std::string> large{"128 4096 1024 1 1", "512 512 512 1 1",    "1024 1024 1024 1 1", "197 3072 768 1 1",
                                 "777 1111 999 1 1",  "2048 2048 2048 1 1", "3136 128 576 1 1"};
  std::vector<std::string> large_rows = spread({"NN", "NP", "NT", "TN"}, large, 2), mixed = small;
  for (const char *type : {"f32", "bf16", "u8s8"}) large_rows.push_back(std::string(type) + " NP 4096 4096 4096 1 1");
  mixed.insert(mixed.end(), few_rows.begin(), few_rows.end() - 1);
  mixed.insert(mixed.end(), large.begin(), large.begin() + 4);
  return {{"gemm_small", LEGEND, against_peers<false>, spread({"NN", "NP", "NT", "TN"}, small, 4), random_small},
          {"gemm_few_rows", LEGEND, against_peers<true>, spread({"NN", "NP", "NT"}, few_rows, 4), random_few_rows},
          {"gemm_large", LEGEND, against_peers<false>, large_rows, random_large},
          {"gemm_planner", LEGEND, against_other_kernels, spread({"NN", "NP", "NT", "TN"}, mixed, 3), [](Random &r) {
             return (r.between(0, 1) ? random_small : r.between(0, 1) ? random_few_rows : random_large)(r);
           }}};
}

}  // namespace bench
