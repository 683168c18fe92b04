#include "core/simd/isa.h"

mrf_isa mrf_isa_best(void) {
#ifdef __x86_64__
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return MRF_ISA_BASELINE;
    if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
        !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl"))
        return MRF_ISA_AVX2;
    return __builtin_cpu_supports("avx512bf16") ? MRF_ISA_AVX512_BF16 : MRF_ISA_AVX512;
#else
    return MRF_ISA_BASELINE;
#endif
}

const char *mrf_isa_name(mrf_isa isa) {
    static const char *const names[] = {"baseline", "avx2", "avx512", "avx512bf16"};
    return names[isa];
}
