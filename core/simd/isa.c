#include "core/simd/isa.h"

#include <sys/auxv.h>

mrf_isa mrf_isa_best(void) {
#ifdef __x86_64__
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2"))
        return MRF_ISA_BASELINE;
    if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
        !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl"))
        return MRF_ISA_AVX2;
    if (!__builtin_cpu_supports("avx512vnni"))
        return MRF_ISA_AVX512;
    return __builtin_cpu_supports("avx512bf16") ? MRF_ISA_BF16 : MRF_ISA_VNNI;
#else
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? MRF_ISA_DOTPROD : MRF_ISA_BASELINE;
#endif
}

const char *mrf_isa_name(mrf_isa isa) {
#define NAME(table, suffix) #suffix
    static const char *const names[] = {MRF_ISAS(NAME, )};
    return names[isa];
}
