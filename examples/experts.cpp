// One projection of a mixture-of-experts layer, run the way KTransformers runs it: quantise the weights, pack them in
// blocks of columns, keep the blocks in a checkpoint, and let several threads fill neighbouring columns of one C.
#include <kernel_cblas.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdio>
#include <random>
#include <thread>
#include <vector>

namespace {

constexpr size_t INPUTS = 2304, OUTPUTS = 512, WORKERS = 3;

// Rows of INPUTS values, each close to its scale times an integer.
struct Quantised {
  std::vector<int8_t> values;
  std::vector<float> scales;
};

Quantised quantise(const std::vector<float> &rows, int largest_integer) {
  Quantised result;
  for (auto row = rows.begin(); row != rows.end(); row += INPUTS) {
    auto extremes = std::minmax_element(row, row + INPUTS);
    float scale = std::max(-*extremes.first, *extremes.second) / largest_integer;
    result.scales.push_back(scale);
    for (size_t p = 0; p < INPUTS; p++) result.values.push_back(int8_t(std::lround(row[p] / scale)));
  }
  return result;
}

// Weights in blocks of `width` outputs.
struct Expert {
  bool int4;
  size_t width, block_bytes;
  std::vector<uint8_t> blocks;
  std::vector<float> scales;
};

Expert pack_int8(const std::vector<float> &weights) {
  const size_t width = 64, block_bytes = get_reorder_B_size(KernelCblasRowMajor, KernelCblasNoTrans, INPUTS, width);
  Quantised quantised = quantise(weights, 127);
  Expert expert{false, width, block_bytes, std::vector<uint8_t>(OUTPUTS / width * block_bytes), quantised.scales};
  for (size_t block = 0; block < OUTPUTS / width; block++)
    reorder_B_gemm(KernelCblasColMajor, KernelCblasNoTrans, INPUTS, width, INPUTS,
                   &quantised.values[block * width * INPUTS], &expert.blocks[block * block_bytes]);
  return expert;
}

Expert pack_int4(const std::vector<float> &weights) {
  const size_t width = 256;
  Quantised quantised = quantise(weights, 7);
  Expert expert{true, width, width * INPUTS / 2, std::vector<uint8_t>(OUTPUTS * INPUTS / 2), quantised.scales};
  for (size_t j = 0; j < OUTPUTS; j++) {
    // The product counts each nibble 16 times.
    expert.scales[j] /= 16;
    for (size_t p = 0; p < INPUTS; p++) {
      int nibble = quantised.values[j * INPUTS + p] & 0xF;
      expert.blocks[j / 8 * 4 * INPUTS + p / 64 * 256 + j % 8 * 32 + p % 32] |= p % 64 < 32 ? nibble << 4 : nibble;
    }
  }
  return expert;
}

// The blocks need no tag, since their bytes are the same on every machine.
bool save_and_reload(std::vector<uint8_t> &blocks) {
  std::FILE *checkpoint = std::tmpfile();
  if (!checkpoint) return false;
  bool saved = std::fwrite(blocks.data(), 1, blocks.size(), checkpoint) == blocks.size();
  std::fill(blocks.begin(), blocks.end(), 0);
  std::rewind(checkpoint);
  bool loaded = std::fread(blocks.data(), 1, blocks.size(), checkpoint) == blocks.size();
  return std::fclose(checkpoint) == 0 && saved && loaded;
}

std::vector<float> project(const Expert &expert, const std::vector<float> &tokens) {
  const Quantised a = quantise(tokens, 127);
  const size_t m = a.scales.size();
  auto decode = expert.int4 ? decode_int4_cblas_gemm_s8s8s32 : decode_cblas_gemm_s8s8s32;
  auto prefill = expert.int4 ? prefill_int4_cblas_gemm_s8s8s32 : prefill_cblas_gemm_s8s8s32;
  auto gemm = m == 1 ? decode : prefill;

  std::vector<int32_t> c(m * OUTPUTS);
  std::atomic<size_t> next_block(0);
  auto work = [&] {
    const int32_t no_offset = 0;
    for (size_t block; (block = next_block++) < OUTPUTS / expert.width;)
      gemm(KernelCblasRowMajor, KernelCblasNoTrans, KernelCblasTrans, KernelCblasFixOffset, m, expert.width, INPUTS, 1,
           a.values.data(), INPUTS, 0, &expert.blocks[block * expert.block_bytes], INPUTS, 0, 0,
           &c[block * expert.width], OUTPUTS, &no_offset);
  };
  std::vector<std::thread> workers;
  for (size_t i = 0; i < WORKERS; i++) workers.emplace_back(work);
  for (std::thread &worker : workers) worker.join();

  std::vector<float> outputs(c.size());
  for (size_t i = 0; i < c.size(); i++) outputs[i] = c[i] * a.scales[i / OUTPUTS] * expert.scales[i % OUTPUTS];
  return outputs;
}

// The distance from the unquantised product, as a share of its length.
double relative_error(const std::vector<float> &outputs, const std::vector<float> &tokens,
                      const std::vector<float> &weights) {
  double error = 0, length = 0;
  for (size_t i = 0; i < outputs.size(); i++) {
    double exact = 0;
    for (size_t p = 0; p < INPUTS; p++) exact += tokens[i / OUTPUTS * INPUTS + p] * weights[i % OUTPUTS * INPUTS + p];
    error += (outputs[i] - exact) * (outputs[i] - exact);
    length += exact * exact;
  }
  return std::sqrt(error / length);
}

std::vector<float> random_rows(size_t rows, std::mt19937 &random) {
  std::vector<float> values(rows * INPUTS);
  for (float &value : values) value = std::uniform_real_distribution<float>(-1, 1)(random);
  return values;
}

}  // namespace

int main() {
  std::mt19937 random(1);
  const std::vector<float> weights = random_rows(OUTPUTS, random);
  bool passed = true;
  for (Expert expert : {pack_int8(weights), pack_int4(weights)}) {
    if (!save_and_reload(expert.blocks)) return std::perror("checkpoint"), 1;
    // Rounding evenly spread values to the integers up to L costs 1 / 2L; this allows a fifth more.
    const double allowed = 1.2 * std::hypot(0.5 / 127, 0.5 / (expert.int4 ? 7 : 127));
    for (size_t count : {1, 37}) {
      const std::vector<float> tokens = random_rows(count, random);
      double error = relative_error(project(expert, tokens), tokens, weights);
      std::printf("int%d, %2zu tokens: error %.4f, allowed %.4f\n", expert.int4 ? 4 : 8, count, error, allowed);
      passed = passed && error <= allowed;
    }
  }
  return passed ? 0 : 1;
}
