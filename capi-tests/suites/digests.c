// Results and packed bytes that every instruction set of every architecture must give, bit for bit.
#include <inttypes.h>

#include "sample.h"

// The digests of a sample's small and large call, as one number. A failure prints the line for what it found.
static const struct {
  const char *sample;
  uint64_t digest;
} PINNED[] = {
    {"array_cmp_float", 0x93aa96edeab30a13},
    {"array_cmp_int", 0x93aa96edeab30a13},
    {"array_cmp_int8", 0x93aa96edeab30a13},
    {"calc_dilute_and_output_hw", 0xd0c58c1cf2ed1001},
    {"calc_dilute_hw", 0x767115c03aa663c0},
    {"calc_output_hw", 0xd4cf587838f37712},
    {"cpukern_cast", 0x27f18ce21a495a7c},
    {"cpukern_cblas_gemm_s8s8s32", 0x90a1ec520ac886f0},
    {"cpukern_conv_create", 0x23419708b02e98f2},
    {"cpukern_conv_output_size", 0x4d04772bac8cf182},
    {"cpukern_conv_run", 0xc982f30fe70c2eac},
    {"cpukern_convert_tensor", 0xf6e495247b94fb50},
    {"cpukern_gemm_packed", 0x307e172044f8ce5f},
    {"cpukern_is_per_tensor", 0x93aa96edeab30a13},
    {"cpukern_linear_create", 0xa5b8549965cdb46d},
    {"cpukern_max_pool", 0x8dcf04659bba485c},
    {"cpukern_pass_weights", 0x545793f2b172ac25},
    {"cpukern_quantize_weights", 0x64c5e311ef0b29e3},
    {"cpukern_reduce", 0xd662b0bf9c40fd86},
    {"cpukern_reduce_many", 0x43e0c060aac2cb99},
    {"cpukern_transpose", 0x1eaa249a396a41d1},
    {"decode_cblas_gemm_s8s8s32", 0x90a1ec520ac886f0},
    {"decode_int4_cblas_gemm_s8s8s32", 0x1f24aa6706b0c981},
    {"fill_pad_fmap_bf16", 0x21c745ba1822d07b},
    {"fill_pad_fmap_fp32", 0x89753291013fd023},
    {"fill_pad_fmap_int8", 0xfc1390791a2eb822},
    {"inner_float_product", 0xb836cc80bd799980},
    {"inner_product", 0x95e159d430af4a21},
    {"native_conv_int8", 0x25f6733241e0765d},
    {"native_conv_ref", 0xf3993c2060b9228e},
    {"native_depthwise_fp32", 0x5891e92fe1962818},
    {"native_fc_int8", 0xc206e6ac4619d73d},
    {"native_md_scalar", 0xbb74c066573964b2},
    {"native_md_scalar_int8", 0xf5ad6e70e5c44325},
    {"native_pooling_ave_int8", 0x26bc72f29b23ecb2},
    {"native_pooling_avg_fp32", 0xac61a9c53bc13915},
    {"native_pooling_forward_ave", 0xb4cb973f245d6570},
    {"native_pooling_forward_max", 0x225e131fc26545dc},
    {"native_pooling_max_fp32", 0x523de545dbee6218},
    {"native_pooling_max_int8", 0xf6846ec576a55e54},
    {"native_pooling_min_int8", 0x3902f38e478492bf},
    {"prefill_cblas_gemm_s8s8s32", 0x90a1ec520ac886f0},
    {"prefill_int4_cblas_gemm_s8s8s32", 0x1f24aa6706b0c981},
    {"reorder_B_gemm", 0xd3d4c66758f5a575},
    {"satu_2_16bit", 0x8ec6fd1a912aa9a9},
    {"satu_2_8bit", 0x2f7be628c515489f},
};

static uint64_t digest_of(const char *name) {
  // Each small call is followed by the large one.
  for (const Sample *small = samples; small < samples + sample_count; small += 2)
    if (strcmp(small->name, name) == 0) return digest((uint64_t[]){small[0].expected, small[1].expected}, 16);
  FAIL("no sample is called %s", name);
}

TEST(are_the_same_on_every_cpu) {
  seed_random(1);
  prepare_samples(1);
  size_t changed = 0;
  for (size_t i = 0; i < COUNT_OF(PINNED); i++) {
    uint64_t found = digest_of(PINNED[i].sample);
    if (found == PINNED[i].digest) continue;
    printf("    {\"%s\", 0x%016" PRIx64 "},\n", PINNED[i].sample, found);
    changed++;
  }
  CHECK_EQ(changed, 0);
}
