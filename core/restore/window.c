#include "core/restore/window.h"

#include <string.h>

static bool is_in_line(const mrf_input *input, const mrf_part *part, const mrf_part *other) {
    const mrf_image *a = part->planes.image, *b = other->planes.image;
    return (!input->page_tracks || input->page_tracks[part->page] == input->page_tracks[other->page]) &&
           part->planes.first_channel == other->planes.first_channel &&
           part->planes.channels == other->planes.channels && a->width == b->width &&
           a->height == b->height && a->type == b->type;
}

/* The next part in line, or NULL. */
static const mrf_part *step_from(const mrf_analysis *analysis, const mrf_part *part, ptrdiff_t direction) {
    for (ptrdiff_t i = part - analysis->parts + direction; i >= 0 && (size_t)i < analysis->part_count;
         i += direction)
        if (is_in_line(analysis->input, part, &analysis->parts[i]))
            return &analysis->parts[i];
    return NULL;
}

static bool are_equal(const mrf_image *a, const mrf_image *b) {
    return a->channels == b->channels &&
           memcmp(a->samples, b->samples, mrf_image_row_bytes(a) * (size_t)a->height) == 0;
}

static void add(const mrf_input *input, const mrf_part *part, const mrf_part *other, mrf_window *window) {
    if (!other->has_known_pixels || are_equal(part->planes.image, other->planes.image))
        return;
    for (int i = 0; i < window->count; i++)
        if (are_equal(window->planes[i].image, other->planes.image))
            return;
    const int slot = window->count++;
    window->planes[slot] = other->planes;
    window->planes[slot].scale = part->planes.scale;
    mrf_faulty_picture *picture = &window->pictures[slot];
    *picture = (mrf_faulty_picture){mrf_planes_source(&window->planes[slot]), &other->map};
    window->neighbours[slot] =
        (mrf_neighbour){input->keeps_outliers ? picture->source : mrf_mended_source(picture), other->states,
                        (float)(mrf_part_sigma(other) / mrf_part_sigma(part))};
}

void mrf_window_open(const mrf_analysis *analysis, const mrf_part *part, int frames, mrf_window *window) {
    const mrf_part *ends[2] = {part, part};
    window->count = 0;
    for (int side = 0, seen = 1; seen < frames && (ends[0] || ends[1]); side = !side) {
        ends[side] = ends[side] ? step_from(analysis, ends[side], side ? 1 : -1) : NULL;
        if (ends[side])
            add(analysis->input, part, ends[side], window);
        seen += ends[side] != NULL;
    }
}
