/* Kernels are written once over the types in vector.h. The build compiles each *_kernels.c file once per
 * instruction set, and each compilation defines one table of function pointers. */
#ifndef MRF_SIMD_ISA_H
#define MRF_SIMD_ISA_H

#include <stdbool.h>

/* Each set includes those before it. The baseline is SSE2 on x86-64 and NEON on Arm. */
typedef enum { MRF_ISA_BASELINE, MRF_ISA_AVX2, MRF_ISA_AVX512, MRF_ISA_AVX512_BF16 } mrf_isa;

/* The widest set that this processor runs. */
mrf_isa mrf_isa_best(void);

const char *mrf_isa_name(mrf_isa isa);

/* In a header, for the tables of type `table`: declares them, and `table_for(isa)`, which picks one.
 * The kernel file then defines `const table MRF_KERNELS(table) = {...}`. */
#ifdef __x86_64__
#define MRF_DECLARE_KERNELS(table)                                                                           \
    extern const table table##_baseline, table##_avx2, table##_avx512, table##_avx512bf16;                   \
    static inline const table *table##_for(mrf_isa isa) {                                                    \
        const table *const tables[] = {&table##_baseline, &table##_avx2, &table##_avx512,                    \
                                       &table##_avx512bf16};                                                 \
        return tables[isa];                                                                                  \
    }
#else
#define MRF_DECLARE_KERNELS(table)                                                                           \
    extern const table table##_baseline;                                                                     \
    static inline const table *table##_for(mrf_isa isa) {                                                    \
        (void)isa;                                                                                           \
        return &table##_baseline;                                                                            \
    }
#endif

#endif
