/* Kernels are written once over the types in vector.h. The build compiles each *_kernels.c file once per
 * instruction set, and each compilation defines one table of function pointers. */
#ifndef MRF_SIMD_ISA_H
#define MRF_SIMD_ISA_H

#include <stdbool.h>

/* Each set includes those before it. The baseline is SSE2 on x86-64 and NEON on Arm. */
#ifdef __x86_64__
#define MRF_ISAS(each, table)                                                                                \
    each(table, baseline), each(table, avx2), each(table, avx512), each(table, avx512vnni),                  \
        each(table, avx512bf16)
typedef enum {
    MRF_ISA_BASELINE,
    MRF_ISA_AVX2,
    MRF_ISA_AVX512,
    MRF_ISA_VNNI,
    MRF_ISA_BF16,
    MRF_ISA_COUNT
} mrf_isa;
#else
#define MRF_ISAS(each, table) each(table, baseline), each(table, dotprod)
typedef enum { MRF_ISA_BASELINE, MRF_ISA_DOTPROD, MRF_ISA_COUNT } mrf_isa;
#endif

/* The widest set that this processor runs. */
mrf_isa mrf_isa_best(void);

const char *mrf_isa_name(mrf_isa isa);

/* In a header, for the tables of type `table`: declares them, and `table_for(isa)`, which picks one.
 * The kernel file then defines `const table MRF_KERNELS(table) = {...}`. */
#define MRF_TABLE(table, suffix) table##_##suffix
#define MRF_TABLE_ADDRESS(table, suffix) &table##_##suffix
#define MRF_DECLARE_KERNELS(table)                                                                           \
    extern const table MRF_ISAS(MRF_TABLE, table);                                                           \
    static inline const table *table##_for(mrf_isa isa) {                                                    \
        static const table *const tables[] = {MRF_ISAS(MRF_TABLE_ADDRESS, table)};                           \
        return tables[isa];                                                                                  \
    }

#endif
