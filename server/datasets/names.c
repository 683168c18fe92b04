#include "server/datasets/names.h"

#include <stdio.h>
#include <string.h>

static bool part_is(const char *part, size_t length, const char *word) {
    return length == strlen(word) && strncasecmp(part, word, length) == 0;
}

bool dataset_tidy_name(const char *path, dataset_name *name) {
    size_t used = 0;
    name->text[0] = '\0';
    for (const char *part = path; *part; part += strspn(part, "/\\")) {
        const size_t length = strcspn(part, "/\\");
        if (length > 0 && !part_is(part, length, ".") && !part_is(part, length, "..")) {
            if (used + length + 2 > sizeof name->text)
                return false;
            used += (size_t)snprintf(name->text + used, sizeof name->text - used, "%s%.*s", used ? "/" : "",
                                     (int)length, part);
        }
        part += length;
    }
    return true;
}

bool dataset_is_clutter(const char *name) {
    for (const char *part = name; *part; part += strspn(part, "/")) {
        const size_t length = strcspn(part, "/");
        if (part[0] == '.' || part_is(part, length, "__MACOSX") || part_is(part, length, "Thumbs.db") ||
            part_is(part, length, "desktop.ini") || part_is(part, length, "@eaDir"))
            return true;
        part += length;
    }
    return false;
}

dataset_role dataset_role_of(const char *name, dataset_name *scene) {
    dataset_role role = DATASET_PLAIN;
    snprintf(scene->text, sizeof scene->text, "%s", name);
    for (const char *part = name, *end; (end = strchr(part, '/')); part = end + 1) {
        const bool is_noisy = part_is(part, (size_t)(end - part), "noisy");
        if (is_noisy || part_is(part, (size_t)(end - part), "clean")) {
            role = is_noisy ? DATASET_NOISY : DATASET_CLEAN;
            snprintf(scene->text, sizeof scene->text, "%.*s%s", (int)(part - name), name, end + 1);
        }
    }
    return role;
}

size_t dataset_stem_length(const char *name) {
    const char *dot = strrchr(name, '.');
    return dot && !strchr(dot, '/') ? (size_t)(dot - name) : strlen(name);
}
