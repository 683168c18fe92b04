#include "server/cli/command.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const field_table *setting_flags(const command *chosen) {
    return chosen->computes ? &computing_settings_table : &settings_table;
}

static void print_help(const command *chosen) {
    printf("Usage: mrfd %s %s\n\n%s\n", chosen->name, chosen->usage, chosen->summary);
    for (int i = 0; i < COMMAND_MAX_TABLES && chosen->options[i].table; i++) {
        puts(i ? "" : "\nOptions:");
        fields_print_help(chosen->options[i].table, stdout);
    }
    puts("\nSettings. --data-dir is also MRFD_DATA_DIR in the environment and data_dir in the config file;\n"
         "a flag beats the environment, which beats the file.\n"
         "  --config  (text)\n      A JSON file of settings.");
    fields_print_help(setting_flags(chosen), stdout);
}

static bool asks_for_help(char **arguments) {
    for (; *arguments && strcmp(*arguments, "--") != 0; arguments++)
        if (strcmp(*arguments, "--help") == 0 || strcmp(*arguments, "-h") == 0)
            return true;
    return false;
}

static const char *config_path(char **arguments) {
    const char *path = getenv("MRFD_CONFIG");
    path = path && *path ? path : NULL;
    for (; *arguments && strcmp(*arguments, "--") != 0; arguments++) {
        if (strcmp(*arguments, "--config") == 0)
            path = arguments[1];
        else if (strncmp(*arguments, "--config=", strlen("--config=")) == 0)
            path = strchr(*arguments, '=') + 1;
    }
    return path;
}

typedef struct {
    const field_table *table;
    void *record;
    const field *entry;
} flag_target;

static flag_target find_flag(const command *chosen, invocation *call, const char *name) {
    mrf_error ignored;
    for (int i = 0; i < COMMAND_MAX_TABLES && chosen->options[i].table; i++) {
        const field *entry = fields_find(chosen->options[i].table, name, &ignored);
        if (entry)
            return (flag_target){chosen->options[i].table, call->options[i], entry};
    }
    return (flag_target){&settings_table, &call->settings,
                         fields_find(setting_flags(chosen), name, &ignored)};
}

static bool is_truth(const char *text) {
    return text && (strcmp(text, "true") == 0 || strcmp(text, "false") == 0);
}

/* Reads --name=value, --name value or a bare switch, and leaves the cursor on the last argument used. */
static bool read_flag(const command *chosen, invocation *call, char ***cursor, mrf_error *error) {
    const char *argument = **cursor + 2, *equals = strchr(argument, '='), *following = (*cursor)[1];
    char name[80];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(argument, "="), argument);
    const flag_target flag = find_flag(chosen, call, name);
    if (!flag.entry && strcmp(name, "config") != 0)
        return mrf_fail(error, MRF_INVALID, "there is no flag --%s; `mrfd %s --help` lists them", name,
                        chosen->name);
    const bool is_bare = flag.entry && flag.entry->type == FIELD_BOOL && !is_truth(following);
    const char *value = equals ? equals + 1 : is_bare ? "true" : following;
    if (!value)
        return mrf_fail(error, MRF_INVALID, "the flag --%s needs a value", name);
    *cursor += !equals && !is_bare;
    return !flag.entry || fields_set_text(flag.table, flag.record, name, value, error);
}

static bool read_arguments(const command *chosen, invocation *call, char **cursor, mrf_error *error) {
    const int most = chosen->takes_more_operands ? COMMAND_MAX_OPERANDS : chosen->operand_count;
    for (bool takes_flags = true; *cursor; cursor++) {
        if (takes_flags && strcmp(*cursor, "--") == 0) {
            takes_flags = false;
        } else if (takes_flags && strncmp(*cursor, "--", 2) == 0) {
            if (!read_flag(chosen, call, &cursor, error))
                return false;
        } else if (call->operand_count < most) {
            call->operands[call->operand_count++] = *cursor;
        } else {
            return mrf_fail(error, MRF_INVALID, "'%.100s' is one argument too many; usage: mrfd %s %s",
                            *cursor, chosen->name, chosen->usage);
        }
    }
    return call->operand_count >= chosen->operand_count ||
           mrf_fail(error, MRF_INVALID, "an argument is missing; usage: mrfd %s %s", chosen->name,
                    chosen->usage);
}

static bool create_options(const command *chosen, invocation *call, mrf_error *error) {
    for (int i = 0; i < COMMAND_MAX_TABLES && chosen->options[i].table; i++) {
        if (!(call->options[i] = calloc(1, chosen->options[i].record_bytes)))
            return mrf_out_of_memory(error);
        if (!fields_initialise(chosen->options[i].table, call->options[i], error))
            return false;
    }
    return true;
}

static work_item *_Atomic interruptible;

static void interrupt(int number) {
    (void)number;
    work_item *work = interruptible;
    if (work)
        work->is_cancelled = true;
}

static bool compute(const command *chosen, invocation *call, mrf_error *error) {
    const pool_options options = settings_pool_options(&call->settings);
    call->work.is_patient = true;
    bool succeeded = (call->pool = pool_create(&options, error)) &&
                     pool_enter(call->pool, &call->work, &call->context, error);
    if (succeeded) {
        /* A second signal ends the program at once. */
        const struct sigaction once = {.sa_handler = interrupt, .sa_flags = SA_RESETHAND | SA_RESTART};
        interruptible = &call->work;
        sigaction(SIGINT, &once, NULL);
        sigaction(SIGTERM, &once, NULL);
        succeeded = chosen->run(call, error);
        interruptible = NULL;
        pool_leave(&call->work);
    }
    pool_destroy(call->pool);
    return succeeded;
}

int command_run(const command *chosen, char **arguments) {
    if (asks_for_help(arguments)) {
        print_help(chosen);
        return 0;
    }
    invocation call = {0};
    mrf_error error = {0};
    const bool succeeded = settings_load(&call.settings, config_path(arguments), environ, &error) &&
                           create_options(chosen, &call, &error) &&
                           read_arguments(chosen, &call, arguments, &error) &&
                           settings_complete(&call.settings, &error) &&
                           (chosen->computes ? compute(chosen, &call, &error) : chosen->run(&call, &error));
    for (int i = 0; i < COMMAND_MAX_TABLES && call.options[i]; i++) {
        fields_free(chosen->options[i].table, call.options[i]);
        free(call.options[i]);
    }
    settings_free(&call.settings);
    if (succeeded)
        return 0;
    fprintf(stderr, "mrfd: %s\n", error.detail);
    return error.status == MRF_INVALID ? 2 : 1;
}
