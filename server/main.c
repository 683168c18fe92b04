#include "core/base/numbers.h"
#include "server/cli/command.h"
#include "server/version.h"
#include "server/work/machine.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

extern const command denoise_command, train_command, evaluate_command, serve_command, health_command;

static const command *const commands[] = {
    &serve_command, &denoise_command, &train_command, &evaluate_command, &health_command,
};

/* OpenBLAS and OpenMP, which CHOLMOD brings, read these before main. Left alone they start threads that
 * compete with the workers and catch our signals, so the program sets them and starts itself again. */
static void restart_without_library_threads(char **arguments) {
    static const char *const limits[] = {"OPENBLAS_NUM_THREADS", "OMP_THREAD_LIMIT"};
    bool has_changed = false;
    for (size_t i = 0; i < MRF_COUNT(limits); i++) {
        const char *value = getenv(limits[i]);
        if (!value || strcmp(value, "1") != 0)
            has_changed |= setenv(limits[i], "1", 1) == 0;
    }
    if (has_changed)
        execv((const char *)getauxval(AT_EXECFN), arguments); /* NOLINT(performance-no-int-to-ptr) */
}

static void print_usage(FILE *stream) {
    fputs("mrfd removes noise from images with learned Markov random fields.\n\nUsage:\n", stream);
    for (size_t i = 0; i < MRF_COUNT(commands); i++)
        fprintf(stream, "  mrfd %s %s\n      %.*s\n", commands[i]->name, commands[i]->usage,
                (int)strcspn(commands[i]->summary, "\n"), commands[i]->summary);
    fputs("  mrfd COMMAND --help\n      Lists a command's options and settings.\n"
          "  mrfd --version\n      Shows the version, and what mrfd will use of this machine.\n",
          stream);
}

static const command *find_command(const char *name) {
    for (size_t i = 0; i < MRF_COUNT(commands); i++)
        if (strcmp(name, commands[i]->name) == 0)
            return commands[i];
    return NULL;
}

int main(int count, char **arguments) {
    const char *name = count > 1 ? arguments[1] : "";
    const command *chosen = find_command(name);
    if (chosen) {
        if (!chosen->starts_at_once)
            restart_without_library_threads(arguments);
        machine_prepare_process();
        json_object_seed(0);
        return command_run(chosen, arguments + 2);
    }
    if (strcmp(name, "--version") == 0) {
        printf("mrfd " MRFD_VERSION "\ninstructions: %s\nprocessors: %d\nmemory: %zu MB\n",
               mrf_isa_name(mrf_isa_best()), machine_cpu_count(), machine_memory_bytes() >> 20);
        return 0;
    }
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        print_usage(stdout);
        return 0;
    }
    if (*name)
        fprintf(stderr, "mrfd: there is no command '%s'\n\n", name);
    print_usage(stderr);
    return 2;
}
