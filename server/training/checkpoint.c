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

/* Version 1 is from before cascades had surveys. It lacks their parameters, which come last, and their
 * fields. */
static const checkpoint_header current = {{'m', 'r', 'f', 'd', 'c', 'k', 'p', 't'}, .version = 2};

typedef struct {
    void *bytes;
    size_t size;
} section;

enum { SECTIONS = 5 };

/* The optimiser's state is the parameters' means, their mean squares, and then what the matrices need. */
static void list_sections(const mrf_trainer *trainer, const training_history *history, uint32_t version,
                          section sections[SECTIONS]) {
    const mrf_learner *learner = trainer->learner;
    const size_t all = learner->parameter_count,
                 count = version == 1 && learner->first_version_count ? learner->first_version_count : all;
    sections[0] = (section){(void *)history, sizeof *history};
    sections[1] = (section){learner->parameters, count * sizeof(float)};
    sections[2] = (section){trainer->optimiser_state, count * sizeof(float)};
    sections[3] = (section){trainer->optimiser_state + all, count * sizeof(float)};
    sections[4] = (section){trainer->optimiser_state + 2 * all,
                            (mrf_optimiser_floats(learner) - 2 * all) * sizeof(float)};
}

static bool identify(const recipe *plan, const mrf_trainer *trainer, uint32_t version, uint32_t *identity,
                     mrf_error *error) {
    static const char *const free_to_change[] = {"name",  "dataset",     "from",       "data",
                                                 "steps", "decay_steps", "max_seconds"};
    json_t *document = recipe_to_json(plan);
    for (size_t i = 0; i < MRF_COUNT(free_to_change); i++)
        json_object_del(document, free_to_change[i]);
    if (version == 1) {
        json_object_del(document, "narrow");
        json_object_del(document, "survey");
        json_object_del(document, "upload_share");
    }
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
    list_sections(trainer, history, current.version, sections);
    checkpoint_header header = current;
    for (int i = 0; i < SECTIONS; i++)
        header.checksum = crc32_gzip_refl(header.checksum, sections[i].bytes, sections[i].size);
    bool ok = identify(plan, trainer, current.version, &header.identity, error) &&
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
    if (header.version > current.version)
        return mrf_fail(error, MRF_UNPROCESSABLE, "the checkpoint has version %u, which needs a newer mrfd",
                        header.version);
    if (header.checksum != crc32_gzip_refl(0, (const uint8_t *)next, size - sizeof header))
        return mrf_fail(error, MRF_UNPROCESSABLE, "the checkpoint is damaged; remove it to start again");

    section sections[SECTIONS];
    list_sections(trainer, history, header.version, sections);
    size_t expected = sizeof header;
    for (int i = 0; i < SECTIONS; i++)
        expected += sections[i].size;
    uint32_t identity = 0;
    if (!identify(plan, trainer, header.version, &identity, error))
        return false;
    if (identity != header.identity || size != expected)
        return mrf_fail(error, MRF_CONFLICT,
                        "the checkpoint is from another recipe or other images; remove it to start again");
    for (int i = 0; i < SECTIONS; next += sections[i++].size)
        memcpy(sections[i].bytes, next, sections[i].size);
    trainer->step = history->steps;
    return true;
}
