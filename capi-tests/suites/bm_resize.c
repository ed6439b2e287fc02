// satu_2_8bit, satu_2_16bit and fill_int_with_*.
#include "harness.h"

static int saturate(int bits, const int *input, int length, void *output, int shift, int round, int sign) {
  return bits == 8 ? satu_2_8bit(input, length, output, shift, round, sign)
                   : satu_2_16bit(input, length, output, shift, round, sign);
}

static void check_saturation(int length, bool in_place) {
  int bits = PICK(8, 16), shift = one_in(8) ? PICK(30, 31, 32, 33, 64, INT_MAX) : random_int(0, 24);
  int round = PICK(0, 1, 1, 1, 2, -1), sign = random_flag(), size = bits / 8;
  describe("%d bits, length %d, shift %d, round %d, sign %d, in place %d", bits, length, shift, round, sign, in_place);
  // Every magnitude occurs, so that not all results saturate.
  int *input = RANDOM(int, length);
  for (int i = 0; i < length; i += 2) input[i] >>= random_bits() % 32;
  char *got = in_place ? (char *)input : NEW(char, length *size), *want = NEW(char, length *size);
  for (int i = 0; i < length; i++) {
    int value = ref_saturate(input[i], shift, round == 1, bits, sign);
    for (int byte = 0; byte < size; byte++) want[i * size + byte] = value >> 8 * byte;
  }
  if (!in_place) make_read_only(input);
  CHECK_OK(saturate(bits, input, length, got, shift, round, sign));
  check_same(__FILE__, __LINE__, got, want, length, size, false);
}

PROPERTY(saturation) {
  FOR_CASES(600) check_saturation(one_in(2) ? random_int(0, 200) : random_size(1, 5000), one_in(5));
}

TEST(known_saturations) {
  static const struct {
    int bits, value, shift, round, sign, want;
  } CASES[] = {
      {8, INT_MAX, 1, 1, 1, 127}, {8, INT_MAX, 31, 1, 1, 1},   {8, INT_MAX, 32, 1, 1, 0},
      {8, INT_MIN, 32, 1, 1, 0},  {8, -1, 40, 0, 1, 0xFF},     {8, -3, 1, 1, 1, 0xFF},
      {8, 3, 1, 1, 1, 2},         {8, 3, 1, 2, 1, 1},          {8, 200, 0, 1, 0, 200},
      {8, -5, 0, 1, 0, 0},        {16, 70000, 0, 0, 0, 65535}, {16, INT_MIN, 1, 1, 1, 0x8000},
  };
  for (size_t row = 0; row < COUNT_OF(CASES); row++) {
    describe("row %zu", row);
    uint16_t got = 0;
    CHECK_OK(
        saturate(CASES[row].bits, &CASES[row].value, 1, &got, CASES[row].shift, CASES[row].round, CASES[row].sign));
    CHECK_EQ(got, CASES[row].want);
  }
}

#define CHECK_WIDENING(function, type, length)       \
  do {                                               \
    describe(#function ", length %d", length);       \
    type *input = RANDOM(type, length);              \
    int *got = NEW(int, length);                     \
    make_read_only(input);                           \
    function(got, input, length);                    \
    for (int i = 0; i < length; i++)                 \
      if (got[i] != input[i]) FAIL("element %d", i); \
  } while (0)

PROPERTY(widening) {
  FOR_CASES(150) {
    int length = random_size(0, 3000);
    CHECK_WIDENING(fill_int_with_int8, int8_t, length);
    CHECK_WIDENING(fill_int_with_uint8, uint8_t, length);
    CHECK_WIDENING(fill_int_with_int16, int16_t, length);
  }
}

PROPERTY(any_arguments) {
  FOR_CASES(100) {
    int length = random_size(1, 300), shift = 8;
    DISTORT(int, &length, &shift);
    describe("length %d, shift %d", length, shift);
    Demand demand = {length >= 0, length, length, 20.0 * length};
#define CHECK_ANY_WIDENING(function, type) \
  CHECK_ANY_CALL(demand, CHECK_WIDENING(function, type, length), function(NOWHERE(1), NOWHERE(2), length))
    CHECK_ANY_WIDENING(fill_int_with_int8, int8_t);
    CHECK_ANY_WIDENING(fill_int_with_uint8, uint8_t);
    CHECK_ANY_WIDENING(fill_int_with_int16, int16_t);
    demand.valid &= shift >= 0;
    CHECK_ANY_CALL(demand, check_saturation(length, one_in(5)),
                   saturate(PICK(8, 16), NOWHERE(1), length, NOWHERE(2), shift, 1, 1));
  }
}

TEST(lengths_for_several_threads) {
  int length = 500000 + random_int(0, 100);
  check_saturation(length, false);
  check_saturation(length, true);
  CHECK_WIDENING(fill_int_with_int16, int16_t, length);
}

TEST_ONCE(lengths_past_the_caches) {
  int length = (scaled_down() ? 500000 : 5500000) + random_int(0, 100);
  check_saturation(length, false);
  CHECK_WIDENING(fill_int_with_int8, int8_t, length);
}

TEST_ONCE(refusals) {
  int *wide = RANDOM(int, 8);
  void *narrow = RANDOM(short, 8);
  for (int bits = 8; bits <= 16; bits += 8) {
    CHECK_OK(saturate(bits, NULL, 0, NULL, 0, 1, 1));
    CHECK_REFUSED(saturate(bits, wide, 8, narrow, -1, 1, 1), "rshiftbits is -1");
    CHECK_REFUSED(saturate(bits, wide, 0, narrow, -1, 1, 1), "rshiftbits is -1");
    CHECK_REFUSED(saturate(bits, wide, -8, narrow, 1, 1, 1), "len is -8");
    CHECK_REFUSED(saturate(bits, NULL, 8, narrow, 1, 1, 1), "input is null");
    CHECK_REFUSED(saturate(bits, wide, 8, NULL, 1, 1, 1), "output is null");
    CHECK_REFUSED(saturate(bits, wide, 8, wide + 1, 1, 1, 1), "overlaps input");
  }
  CHECK_REFUSED_ON_STDERR(fill_int_with_int8(wide, NULL, 8), "psrc is null");
  CHECK_REFUSED_ON_STDERR(fill_int_with_uint8(NULL, narrow, 8), "pdest is null");
  CHECK_REFUSED_ON_STDERR(fill_int_with_int16(wide, narrow, -1), "len is -1");
  CHECK_REFUSED_ON_STDERR(fill_int_with_int16(wide, (int16_t *)wide, 8), "overlaps psrc");
}

#define SAMPLE_LENGTH (data->large ? (int)MIB : 100)
#define WIDENING_SAMPLE(function)                            \
  SAMPLE(function) {                                         \
    function(data->out, (void *)data->bytes, SAMPLE_LENGTH); \
    return 0;                                                \
  }

SAMPLE(satu_2_8bit) { return satu_2_8bit((const int *)data->bytes, SAMPLE_LENGTH, data->out, 23, 1, 1); }
SAMPLE(satu_2_16bit) { return satu_2_16bit((const int *)data->bytes, SAMPLE_LENGTH, data->out, 15, 1, 0); }
WIDENING_SAMPLE(fill_int_with_int8)
WIDENING_SAMPLE(fill_int_with_uint8)
WIDENING_SAMPLE(fill_int_with_int16)
