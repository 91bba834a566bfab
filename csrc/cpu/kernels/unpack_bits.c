#include "cpu/kernels/isa.h"

#include "math/bits.h"

gp_status GP_CPU(unpack_bits)(const gp_context *context, const gp_unpack_bits_args *args) {
    (void)context;
    const uint8_t *bits = args->bits;
    uint8_t *out = args->out;
    int64_t count = args->count, i = 0;
#if defined(__AVX512BW__)
    for (uint64_t word; i + 64 <= count; i += 64) {
        memcpy(&word, bits + i / 8, sizeof word);
        _mm512_storeu_si512(out + i, _mm512_maskz_set1_epi8(word, 1));
    }
#elif defined(__AVX2__)
    const int64_t each = 0x0101010101010101;
    const __m256i sources = _mm256_setr_epi64x(0, each, 2 * each, 3 * each);
    const __m256i places = _mm256_set1_epi64x((int64_t)0x8040201008040201);
    for (int32_t word; i + 32 <= count; i += 32) {
        memcpy(&word, bits + i / 8, sizeof word);
        __m256i own = _mm256_shuffle_epi8(_mm256_set1_epi32(word), sources) & places;
        _mm256_storeu_si256((void *)(out + i), _mm256_min_epu8(own, _mm256_set1_epi8(1)));
    }
#endif
    for (; i + 8 <= count; i += 8)
        memcpy(out + i, &(uint64_t){gp_bools_of_bits(bits[i / 8])}, 8);
    for (; i < count; i++)
        out[i] = bits[i / 8] >> i % 8 & 1;
    return GP_OK;
}
