#include "server/jobs/crashes.h"

#include "core/base/numbers.h"
#include "server/store/leases.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

/* The note's name is all of it, since an empty file needs no room: crash-v1-ID-SIGNAL. */
#define NOTE_PREFIX "crash-v1-"
#define NOTE_SIGNAL_START (sizeof NOTE_PREFIX + STORE_ID_LENGTH)

static struct {
    int number;
    const char *name;
    struct sigaction before;
} faults[] = {{.number = SIGSEGV, .name = "SEGV"}, {.number = SIGBUS, .name = "BUS"},
              {.number = SIGILL, .name = "ILL"},   {.number = SIGFPE, .name = "FPE"},
              {.number = SIGABRT, .name = "ABRT"}, {.number = SIGTRAP, .name = "TRAP"}};

static int notes_folder = -1;
static _Thread_local const char *volatile suspect;

/* Safe in a signal handler. */
static void write_note(const char *job, const char *signal_name) {
    char name[NOTE_SIGNAL_START + 8];
    stpcpy(stpcpy(stpcpy(stpcpy(name, NOTE_PREFIX), job), "-"), signal_name);
    close(openat(notes_folder, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
}

static void on_fault(int number, siginfo_t *cause, void *unused) {
    (void)unused;
    size_t fault = 0;
    while (faults[fault].number != number)
        fault++;
    const bool is_own = cause->si_code > 0 || cause->si_pid == getpid();
    if (suspect && is_own)
        write_note(suspect, faults[fault].name);
    /* A true fault happens again on return, which shows the earlier handler where it was. */
    sigaction(number, &faults[fault].before, NULL);
    if (cause->si_code <= 0 || number == SIGTRAP)
        raise(number);
}

static bool report_note(store *jobs, const char *name, mrf_error *error) {
    if (strncmp(name, NOTE_PREFIX, strlen(NOTE_PREFIX)) != 0 || strlen(name) <= NOTE_SIGNAL_START)
        return true;
    store_id id = {0};
    memcpy(id.text, name + strlen(NOTE_PREFIX), STORE_ID_LENGTH);
    if (!store_blame(jobs, id.text, name + NOTE_SIGNAL_START, error))
        return false;
    unlinkat(notes_folder, name, 0);
    return true;
}

bool crashes_watch(store *jobs, const char *data_dir, mrf_error *error) {
    const bool is_first = notes_folder < 0;
    if (!is_first)
        close(notes_folder);
    notes_folder = open(data_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = notes_folder < 0 ? NULL : opendir(data_dir);
    if (!folder)
        return mrf_fail(error, MRF_INVALID, "cannot read the data_dir %s: %m", data_dir);
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(folder));)
        ok = report_note(jobs, entry->d_name, error);
    closedir(folder);
    const struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; is_first && i < MRF_COUNT(faults); i++)
        sigaction(faults[i].number, &action, &faults[i].before);
    return ok;
}

/* The handler needs a stack of its own to see an overflow. A sanitizer brings one. */
static void provide_signal_stack(void) {
    static _Thread_local bool is_provided;
    static _Thread_local char room[32768];
    stack_t stack;
    if (!is_provided && sigaltstack(NULL, &stack) == 0 && (stack.ss_flags & SS_DISABLE))
        sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof room}, NULL);
    is_provided = true;
}

typedef struct {
    const mrf_loop *loop;
    const char *job;
} guarded_loop;

static void run_task(void *argument, size_t index, void *scratch) {
    const guarded_loop *guarded = argument;
    const char *before = suspect;
    provide_signal_stack();
    suspect = guarded->job;
    guarded->loop->task(guarded->loop->argument, index, scratch);
    suspect = before;
}

static bool run_loop(void *owner, const mrf_loop *loop, mrf_error *error) {
    const crash_guard *guard = owner;
    guarded_loop guarded = {loop, guard->job};
    return mrf_parallel(&guard->inner, (mrf_loop){loop->count, loop->scratch_bytes, run_task, &guarded},
                        error);
}

static bool is_cancelled(void *owner) {
    const mrf_context *inner = &((const crash_guard *)owner)->inner;
    return inner->is_cancelled && inner->is_cancelled(inner->owner);
}

static void report_progress(void *owner, double fraction) {
    mrf_progress(&((const crash_guard *)owner)->inner, fraction);
}

mrf_context crashes_enter(crash_guard *guard, const mrf_context *context, const char *job) {
    *guard = (crash_guard){*context, job};
    provide_signal_stack();
    suspect = job;
    return (mrf_context){.isa = context->isa,
                         .threads = context->threads,
                         .owner = guard,
                         .run = run_loop,
                         .is_cancelled = is_cancelled,
                         .report_progress = report_progress};
}

void crashes_leave(void) {
    suspect = NULL;
}
