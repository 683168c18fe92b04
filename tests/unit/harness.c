#include "tests/unit/harness.h"

#include "core/base/memory.h"

#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static test_case *tests;

void test_register(test_case *test) {
    test->next = tests;
    tests = test;
}

void test_fail(const char *file, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s:%d: ", file, line);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    _exit(1);
}

static bool run_backwards(void *owner, const mrf_loop *loop, mrf_error *error) {
    (void)owner;
    void *scratch = mrf_allocate(loop->scratch_bytes, 1);
    if (!scratch)
        return mrf_out_of_memory(error);
    for (size_t index = loop->count; index-- > 0;)
        loop->task(loop->argument, index, memset(scratch, 0xff, loop->scratch_bytes));
    mrf_free(scratch);
    return true;
}

mrf_context test_hostile_context(mrf_isa isa) {
    return (mrf_context){.isa = isa, .run = run_backwards};
}

/* With no argument, lists the tests. With one, runs those that it names; * matches any text. */
int main(int count, char **arguments) {
    int ran = 0;
    for (const test_case *test = tests; test; test = test->next) {
        if (count == 1) {
            puts(test->name);
        } else if (fnmatch(arguments[1], test->name, 0) == 0) {
            test->run();
            printf("ok %s\n", test->name);
            ran++;
        }
    }
    return count > 1 && ran == 0;
}
