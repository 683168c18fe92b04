/* The child has the request and the file as its standard input, and writes the picture to a pipe. */
#include "server/image/isolation.h"

#include "core/base/numbers.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHILD_NAME "mrfd-reader"
#define POLL_MILLISECONDS 20
#define PIPE_BYTES (1 << 20)

/* Several times what any sound file needs. */
#define LEAST_SECONDS 2
#define SECONDS_A_PIXEL 3e-6
#define SPARE_BYTES ((size_t)512 << 20)

typedef struct {
    picture_format format;
    picture_reading reading;
    bool is_probe;
    size_t size; /* of the file, which follows */
} child_request;

#define CARRIED_BUFFERS(metadata)                                                                            \
    {                                                                                                        \
        &(metadata)->tags.entries, &(metadata)->tags.values, &(metadata)->dng_tags.entries,                  \
            &(metadata)->dng_tags.values, &(metadata)->xmp, &(metadata)->fits_channels                       \
    }
#define BUFFER_COUNT 6

/* The buffers follow, and then each page's shape and samples. */
typedef struct {
    mrf_error error;
    int page_count;
    size_t working_bytes;
    bool is_big_endian;
    raw_camera camera;
    size_t buffer_sizes[BUFFER_COUNT];
} child_reply;

static size_t bytes_of(const mrf_image *page) {
    return mrf_image_row_bytes(page) * (size_t)page->height;
}

static size_t bytes_of_pages(const picture *decoded) {
    size_t sum = 0;
    for (int index = 0; index < decoded->page_count; index++)
        sum += bytes_of(&decoded->pages[index]);
    return sum;
}

static bool write_all(int descriptor, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        const ssize_t count = write(descriptor, (const char *)bytes + done, size - done);
        if (count < 0 && errno != EINTR)
            return false;
        done += count > 0 ? (size_t)count : 0;
    }
    return true;
}

/* Whether the limit is now this one, and not a stricter one that the process was started with. */
static bool set_limit(int resource, rlim_t value) {
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 &&
           setrlimit(resource, &(struct rlimit){value, limit.rlim_max}) == 0;
}

/* The libraries, and above all a sanitizer, start with much that counts toward the limit. */
static size_t data_bytes_so_far(void) {
    char line[200] = "", *field = line;
    FILE *sizes = fopen("/proc/self/statm", "re");
    if (sizes && !fgets(line, sizeof line, sizes))
        line[0] = '\0';
    if (sizes)
        fclose(sizes);
    size_t pages = 0;
    for (int index = 0; index < 6; index++)
        pages = strtoull(field, &field, 10);
    return pages * (size_t)getpagesize();
}

/* The header says how much time and memory the samples may take. */
static bool read_within_limits(const child_request *request, decoding *job) {
    bool (*const reader)(decoding *) = reader_of(request->format)->read_isolated;
    const size_t allowed = data_bytes_so_far() + SPARE_BYTES + request->size;
    set_limit(RLIMIT_CORE, 0);
    set_limit(RLIMIT_CPU, LEAST_SECONDS);
    bool is_limited = set_limit(RLIMIT_DATA, allowed), ok = reader(job);
    if (ok && !request->is_probe) {
        set_limit(RLIMIT_CPU, LEAST_SECONDS + (rlim_t)(SECONDS_A_PIXEL * (double)job->counted_pixels));
        is_limited = set_limit(RLIMIT_DATA, allowed + job->working_bytes + bytes_of_pages(job->picture));
        *job->picture->metadata = (picture_metadata){0};
        job->picture->page_count = 0;
        job->counted_pixels = 0;
        job->is_probe = false;
        ok = reader(job);
    }
    if (!ok && is_limited && job->error->status == MRF_NO_MEMORY)
        return picture_fail_damaged(request->format, "it asks for more memory than its size explains",
                                    job->error);
    return ok;
}

/* The process ends afterwards, so nothing is freed. */
static bool serve_parent(void) {
    /* A sanitizer would turn these into an exit status, which is kept for its own findings. */
    signal(SIGSEGV, SIG_DFL);
    signal(SIGFPE, SIG_DFL);
    const off_t size = lseek(STDIN_FILENO, 0, SEEK_END);
    const child_request *request = mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, STDIN_FILENO, 0);
    if (request == MAP_FAILED)
        return false;
    picture_metadata metadata = {0};
    picture decoded = {request->format, .metadata = &metadata};
    child_reply reply = {0};
    decoding job = {
        (const uint8_t *)(request + 1), request->size,       request->reading,     .is_probe = true,
        .context = &(mrf_context){0},   .picture = &decoded, .error = &reply.error};
    if (!read_within_limits(request, &job))
        return write_all(STDOUT_FILENO, &reply, sizeof reply);
    reply = (child_reply){.page_count = decoded.page_count,
                          job.working_bytes,
                          metadata.tags.is_big_endian,
                          .camera = metadata.camera};
    const byte_buffer *const buffers[BUFFER_COUNT] = CARRIED_BUFFERS(&metadata);
    for (int index = 0; index < BUFFER_COUNT; index++)
        reply.buffer_sizes[index] = buffers[index]->size;
    bool ok = write_all(STDOUT_FILENO, &reply, sizeof reply);
    for (int index = 0; ok && index < BUFFER_COUNT; index++)
        ok = write_all(STDOUT_FILENO, buffers[index]->bytes, buffers[index]->size);
    for (const mrf_image *page = decoded.pages; ok && page < decoded.pages + decoded.page_count; page++)
        ok = write_all(STDOUT_FILENO, page, sizeof *page) &&
             (job.is_probe || write_all(STDOUT_FILENO, page->samples, bytes_of(page)));
    return ok;
}

/* Before main, so that every program that reads pictures can be its own child. */
__attribute__((constructor)) static void become_child_if_asked(int count, char **arguments) {
    if (count == 1 && strcmp(arguments[0], CHILD_NAME) == 0)
        _exit(!serve_parent());
}

typedef struct {
    decoding *job;
    pid_t id;
    int output;
    bool has_ended_early;
} child_process;

/* The child gets none of the daemon's connections, keys or settings. A request to stop is the parent's to
 * answer, so the child does not hear it. Gives an errno. */
static int spawn(int input, int output, pid_t *id) {
    char *environment[] = {"OPENBLAS_NUM_THREADS=1", "OMP_THREAD_LIMIT=1", "TZ=UTC0", NULL, NULL};
    for (char **entry = environ; *entry; entry++)
        if (strncmp(*entry, "LD_LIBRARY_PATH=", strlen("LD_LIBRARY_PATH=")) == 0)
            environment[MRF_COUNT(environment) - 2] = *entry;
    sigset_t unheard;
    sigemptyset(&unheard);
    sigaddset(&unheard, SIGINT);
    sigaddset(&unheard, SIGTERM);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &unheard);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    const bool is_planned = posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO) == 0 &&
                            posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO) == 0 &&
                            posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO) == 0;
    const int failure = is_planned ? posix_spawn(id, "/proc/self/exe", &files, &attributes,
                                                 (char *[]){CHILD_NAME, NULL}, environment)
                                   : ENOMEM;
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return failure;
}

static bool start_child(child_process *child) {
    const decoding *job = child->job;
    const child_request request = {job->picture->format, job->reading, job->is_probe, job->size};
    const int input = memfd_create("upload", MFD_CLOEXEC);
    int ends[2] = {-1, -1};
    const bool is_ready = input >= 0 && write_all(input, &request, sizeof request) &&
                          write_all(input, job->bytes, job->size) && pipe2(ends, O_CLOEXEC) == 0;
    const int failure = is_ready ? spawn(input, ends[1], &child->id) : errno;
    child->output = ends[0];
    if (is_ready) {
        fcntl(ends[0], F_SETPIPE_SZ, PIPE_BYTES);
        close(ends[1]);
    }
    if (input >= 0)
        close(input);
    return failure == 0 ||
           mrf_fail(job->error, MRF_UNAVAILABLE,
                    "the process that reads the file could not be started (%s); try again later",
                    strerror(failure));
}

static bool receive(child_process *child, void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        if (!pause_between_steps(child->job->context, 0, child->job->error))
            return false;
        if (poll(&(struct pollfd){child->output, .events = POLLIN}, 1, POLL_MILLISECONDS) <= 0)
            continue;
        const ssize_t count = read(child->output, (char *)bytes + done, size - done);
        child->has_ended_early = count <= 0;
        if (child->has_ended_early)
            return false;
        done += (size_t)count;
    }
    return true;
}

static bool receive_page(child_process *child) {
    decoding *job = child->job;
    mrf_image shape;
    if (!receive(child, &shape, sizeof shape))
        return false;
    shape.samples = NULL;
    if (!decoding_add_page(job, shape))
        return false;
    mrf_image *page = &job->picture->pages[job->picture->page_count - 1];
    return job->is_probe ||
           (mrf_image_allocate(page, job->error) && receive(child, page->samples, bytes_of(page)));
}

static bool receive_picture(child_process *child) {
    decoding *job = child->job;
    picture_metadata *metadata = job->picture->metadata;
    child_reply reply;
    if (!receive(child, &reply, sizeof reply))
        return false;
    if (reply.page_count == 0)
        return mrf_fail(job->error, reply.error.status, "%.500s", reply.error.detail);
    metadata->tags.is_big_endian = metadata->dng_tags.is_big_endian = reply.is_big_endian;
    metadata->camera = reply.camera;
    byte_buffer *const buffers[BUFFER_COUNT] = CARRIED_BUFFERS(metadata);
    bool ok = true;
    for (int index = 0; ok && index < BUFFER_COUNT; index++) {
        const size_t size = reply.buffer_sizes[index];
        ok = size == 0 || (buffer_reserve(buffers[index], size, job->error) &&
                           receive(child, buffers[index]->bytes, size));
        buffers[index]->size = ok ? size : 0;
    }
    for (int index = 0; ok && index < reply.page_count; index++)
        ok = receive_page(child);
    /* The child has freed its working memory by the time that both processes hold the samples. */
    const size_t sample_bytes = bytes_of_pages(job->picture);
    job->working_bytes =
        job->size + (reply.working_bytes > sample_bytes ? reply.working_bytes : sample_bytes);
    return ok;
}

bool isolation_read(decoding *job) {
    if (job->reading.stays_in_process)
        return reader_of(job->picture->format)->read_isolated(job);
    child_process child = {.job = job};
    const bool is_started = start_child(&child), ok = is_started && receive_picture(&child);
    int status = 0;
    if (is_started && !child.has_ended_early)
        kill(child.id, SIGKILL);
    while (is_started && waitpid(child.id, &status, 0) < 0 && errno == EINTR)
        continue;
    if (child.output >= 0)
        close(child.output);
    if (!child.has_ended_early)
        return ok;
    if (!WIFSIGNALED(status) && WEXITSTATUS(status) != 0)
        return mrf_fail(job->error, MRF_INTERNAL, "the process that reads the file ended with status %d",
                        WEXITSTATUS(status));
    /* Nothing but the kernel's lack of memory kills it otherwise. */
    return WTERMSIG(status) == SIGKILL
               ? mrf_out_of_memory(job->error)
               : picture_fail_damaged(job->picture->format, "its decoder broke down on it", job->error);
}
