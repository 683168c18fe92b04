#include "server/training/checkpoint.h"

#include "core/base/numbers.h"
#include "core/train/optimiser.h"
#include "server/support/json.h"

#include <isa-l/crc.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    char magic[8];
    uint32_t version;
    uint32_t identity; /* of the recipe and the pictures */
    uint32_t checksum; /* of all that follows */
} checkpoint_header;

static const checkpoint_header current = {"mrfdckpt", .version = 1};

typedef struct {
    void *bytes;
    size_t size;
} section;

enum { SECTIONS = 3 };

static void list_sections(const mrf_trainer *trainer, const training_history *history,
                          section sections[SECTIONS]) {
    sections[0] = (section){(void *)history, sizeof *history};
    sections[1] = (section){trainer->learner->parameters, trainer->learner->parameter_count * sizeof(float)};
    sections[2] = (section){trainer->optimiser_state, mrf_optimiser_floats(trainer->learner) * sizeof(float)};
}

static bool identify(const recipe *plan, const mrf_trainer *trainer, uint32_t *identity, mrf_error *error) {
    static const char *const free_to_change[] = {"name",  "dataset",     "from",       "data",
                                                 "steps", "decay_steps", "max_seconds"};
    json_t *document = recipe_to_json(plan);
    for (size_t i = 0; i < MRF_COUNT(free_to_change); i++)
        json_object_del(document, free_to_change[i]);
    char *text = json_to_text(document, JSON_SORT_KEYS);
    json_decref(document);
    if (!text)
        return mrf_out_of_memory(error);
    *identity = crc32_gzip_refl(0, (const uint8_t *)text, strlen(text));
    free(text);
    for (size_t i = 0; i < trainer->picture_count; i++) {
        const int size[] = {trainer->pictures[i].clean.width, trainer->pictures[i].clean.height};
        *identity = crc32_gzip_refl(*identity, (const uint8_t *)size, sizeof size);
    }
    return true;
}

bool checkpoint_write(const recipe *plan, const mrf_trainer *trainer, const training_history *history,
                      byte_buffer *bytes, mrf_error *error) {
    section sections[SECTIONS];
    list_sections(trainer, history, sections);
    checkpoint_header header = current;
    for (int i = 0; i < SECTIONS; i++)
        header.checksum = crc32_gzip_refl(header.checksum, sections[i].bytes, sections[i].size);
    bool ok = identify(plan, trainer, &header.identity, error) &&
              buffer_append(bytes, &header, sizeof header, error);
    for (int i = 0; ok && i < SECTIONS; i++)
        ok = buffer_append(bytes, sections[i].bytes, sections[i].size, error);
    return ok;
}

bool checkpoint_read(const void *bytes, size_t size, const recipe *plan, mrf_trainer *trainer,
                     training_history *history, mrf_error *error) {
    checkpoint_header header = {0};
    if (size < sizeof header || memcmp(bytes, current.magic, sizeof current.magic) != 0)
        return mrf_fail(error, MRF_UNPROCESSABLE,
                        "the checkpoint is not one of mrfd's; remove it to start again");
    memcpy(&header, bytes, sizeof header);
    const char *next = (const char *)bytes + sizeof header;
    if (header.version != current.version)
        return mrf_fail(error, MRF_UNPROCESSABLE, "the checkpoint has version %u, which needs a newer mrfd",
                        header.version);
    if (header.checksum != crc32_gzip_refl(0, (const uint8_t *)next, size - sizeof header))
        return mrf_fail(error, MRF_UNPROCESSABLE, "the checkpoint is damaged; remove it to start again");

    section sections[SECTIONS];
    list_sections(trainer, history, sections);
    uint32_t identity = 0;
    if (!identify(plan, trainer, &identity, error))
        return false;
    if (identity != header.identity ||
        size != sizeof header + sections[0].size + sections[1].size + sections[2].size)
        return mrf_fail(error, MRF_CONFLICT,
                        "the checkpoint is from another recipe or other images; remove it to start again");
    for (int i = 0; i < SECTIONS; next += sections[i++].size)
        memcpy(sections[i].bytes, next, sections[i].size);
    trainer->step = history->steps;
    return true;
}
