/* Unit tests register themselves: TEST(name) { CHECK(...); }. A failed check ends the process, and the
 * test runner starts one process a test. */
#ifndef TESTS_UNIT_HARNESS_H
#define TESTS_UNIT_HARNESS_H

#include "core/base/context.h"

#include <math.h>

typedef struct test_case {
    const char *name;
    void (*run)(void);
    struct test_case *next;
} test_case;

void test_register(test_case *test);
_Noreturn void test_fail(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Runs tasks last to first, in scratch memory full of NaN: results must depend on neither. */
mrf_context test_hostile_context(mrf_isa isa);

#define TEST(name)                                                                                           \
    static void name(void);                                                                                  \
    __attribute__((constructor)) static void register_##name(void) {                                         \
        static test_case test = {#name, name, NULL};                                                         \
        test_register(&test);                                                                                \
    }                                                                                                        \
    static void name(void)

#define CHECK(condition) ((condition) ? (void)0 : test_fail(__FILE__, __LINE__, "%s", #condition))

/* For a call that reports through `error`. */
#define CHECK_OK(call, error) ((call) ? (void)0 : test_fail(__FILE__, __LINE__, "%s", (error).detail))

#define CHECK_NEAR(actual, expected, tolerance)                                                              \
    test_check_near(__FILE__, __LINE__, #actual, actual, expected, tolerance)

static inline void test_check_near(const char *file, int line, const char *text, double actual,
                                   double expected, double tolerance) {
    if (!(fabs(actual - expected) <= tolerance))
        test_fail(file, line, "%s is %.9g, not within %g of %.9g", text, actual, tolerance, expected);
}

#define FOR_EACH_ISA(isa) for (mrf_isa isa = MRF_ISA_BASELINE; (isa) <= mrf_isa_best(); (isa)++)

#endif
