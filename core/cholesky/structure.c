#include "core/cholesky/structure.h"

#include "core/base/memory.h"
#include "core/base/numbers.h"

#define UNDIVIDED_AREA 32

typedef struct {
    int x, y, width, height;
} rectangle;

void mrf_cholmod_start(cholmod_common *common) {
    cholmod_start(common);
    common->print = 0;
    common->final_ll = true; /* so that a matrix that is not definite is noticed */
    /* Our own ordering is faster to find than METIS's, which also uses rand() and takes over SIGTERM. */
    common->nmethods = 1;
    common->method[0].ordering = CHOLMOD_GIVEN;
}

bool mrf_cholmod_fail(const cholmod_common *common, mrf_error *error) {
    if (common->status == CHOLMOD_OUT_OF_MEMORY)
        return mrf_out_of_memory(error);
    if (common->status == CHOLMOD_TOO_LARGE)
        return mrf_fail(error, MRF_TOO_LARGE, "the picture is too large for exact solves; use solver=auto");
    if (common->status == CHOLMOD_NOT_POSDEF)
        return mrf_fail(
            error, MRF_UNPROCESSABLE,
            "the model's weights are too extreme for exact solves; use solver=auto or a lower lambda");
    return mrf_fail(error, MRF_INTERNAL, "CHOLMOD failed with status %d", common->status);
}

mrf_shape mrf_shape_of(const mrf_prior *prior, int width, int height) {
    mrf_shape shape = {.width = width, .height = height, .rows = 1};
    for (int i = 0; i < prior->expert_count; i++) {
        shape.rows = mrf_max(shape.rows, prior->experts[i].height);
        for (int down = 0; down < prior->experts[i].height; down++)
            shape.across[down] = mrf_max(shape.across[down], prior->experts[i].width - 1);
    }
    return shape;
}

int mrf_shape_couplings(const mrf_shape *shape) {
    int count = shape->across[0] + 1;
    for (int down = 1; down < shape->rows; down++)
        count += 2 * shape->across[down] + 1;
    return count;
}

/* Nested dissection: a strip as thick as the stencil's reach parts a region in two halves that are not
 * coupled. Fails for a region that is too small to be worth it. */
static bool divide(const mrf_shape *shape, rectangle region, rectangle halves[2], rectangle *strip) {
    const int wide = shape->across[0], tall = shape->rows - 1;
    const bool can_cut_across = region.height > tall + 1, can_cut_down = region.width > wide + 1;
    if ((double)region.width * region.height <= UNDIVIDED_AREA || (!can_cut_across && !can_cut_down))
        return false;
    halves[0] = halves[1] = *strip = region;
    if (can_cut_down && (!can_cut_across || (double)wide * region.height <= (double)tall * region.width)) {
        halves[0].width = (region.width - wide) / 2;
        *strip = (rectangle){region.x + halves[0].width, region.y, wide, region.height};
        halves[1].x = strip->x + wide;
        halves[1].width -= halves[0].width + wide;
    } else {
        halves[0].height = (region.height - tall) / 2;
        *strip = (rectangle){region.x, region.y + halves[0].height, region.width, tall};
        halves[1].y = strip->y + tall;
        halves[1].height -= halves[0].height + tall;
    }
    return true;
}

/* Lists each half, then the strip between them, and returns the end of the list. */
static int *order_region(const mrf_shape *shape, rectangle region, int *order) {
    rectangle halves[2], last = region;
    if (divide(shape, region, halves, &last))
        order = order_region(shape, halves[1], order_region(shape, halves[0], order));
    for (int y = last.y; y < last.y + last.height; y++)
        for (int x = last.x; x < last.x + last.width; x++)
            *order++ = y * shape->width + x;
    return order;
}

/* Each strip is a dense block, coupled to the frame around its region. The larger half stands for both. */
double mrf_shape_factor_size(const mrf_shape *shape) {
    rectangle region = {0, 0, shape->width, shape->height};
    double size = 0, copies = 1;
    for (bool is_divided = true; is_divided;) {
        rectangle halves[2], block = region;
        is_divided = divide(shape, region, halves, &block);
        const double framed = (double)mrf_min(region.width + 2 * shape->across[0], shape->width) *
                              mrf_min(region.height + 2 * (shape->rows - 1), shape->height);
        const double area = (double)block.width * block.height;
        size += copies * area * (area + framed - (double)region.width * region.height);
        copies *= 2;
        if (is_divided)
            region = halves[1];
    }
    return size;
}

static void fill_pattern(const mrf_shape *shape, cholmod_sparse *pattern) {
    int *starts = pattern->p, *rows = pattern->i, count = 0;
    for (int y = 0; y < shape->height; y++)
        for (int x = 0; x < shape->width; x++) {
            *starts++ = count;
            for (int down = 0; down < mrf_min(shape->rows, shape->height - y); down++)
                for (int across = mrf_shape_first(shape, x, down); across <= mrf_shape_last(shape, x, down);
                     across++)
                    rows[count++] = (y + down) * shape->width + x + across;
        }
    *starts = count;
}

bool mrf_structure_analyse(mrf_structure *structure, mrf_error *error) {
    const mrf_shape *shape = &structure->shape;
    const size_t area = (size_t)shape->width * shape->height;
    int *order = mrf_allocate(area, sizeof *order);
    if (!order)
        return mrf_out_of_memory(error);
    order_region(shape, (rectangle){0, 0, shape->width, shape->height}, order);
    cholmod_common common;
    mrf_cholmod_start(&common);
    structure->pattern = cholmod_allocate_sparse(area, area, area * mrf_shape_couplings(shape), true, true,
                                                 -1, CHOLMOD_PATTERN, &common);
    if (structure->pattern) {
        fill_pattern(shape, structure->pattern);
        structure->symbolic = cholmod_analyze_p(structure->pattern, order, NULL, 0, &common);
    }
    const bool ok = structure->symbolic || mrf_cholmod_fail(&common, error);
    cholmod_finish(&common);
    structure->bytes = common.memory_inuse;
    mrf_free(order);
    return ok;
}

void mrf_structure_clear(mrf_structure *structure) {
    cholmod_common common;
    mrf_cholmod_start(&common);
    cholmod_free_sparse(&structure->pattern, &common);
    cholmod_free_factor(&structure->symbolic, &common);
    cholmod_finish(&common);
}
