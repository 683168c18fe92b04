#include "core/base/numbers.h"
#include "server/cli/command.h"
#include "server/version.h"
#include "server/work/machine.h"

#include <sched.h>
#include <string.h>

extern const command denoise_command, merge_command, train_command, evaluate_command, serve_command,
    health_command;

static const command *const commands[] = {
    &serve_command, &denoise_command, &merge_command, &train_command, &evaluate_command, &health_command,
};

/* As it is loaded, OpenBLAS starts a thread with 128 MB for each processor that it sees, and these would
 * catch our signals. So while the libraries load, the program keeps to one processor. */
static cpu_set_t processors;

static void hide_processors(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    if (sched_getaffinity(0, sizeof processors, &processors) == 0)
        sched_setaffinity(0, sizeof one, &one);
}

__attribute__((used,
               section(".preinit_array"))) static void (*const before_libraries)(void) = hide_processors;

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
    sched_setaffinity(0, sizeof processors, &processors);
    const char *name = count > 1 ? arguments[1] : "";
    const command *chosen = find_command(name);
    if (chosen) {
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
