#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/noise/blocks_kernels.h"
#include "core/noise/patch.h"

#include <math.h>
#include <string.h>

enum { BLOCK = MRF_NOISE_BLOCK, SIDE = MRF_PATCH_SIDE, BATCH_PATCHES = MRF_BATCH_BLOCKS / MRF_PATCH_BLOCKS };

#define MOST_PATCHES 2048
#define TASK_PATCHES 128
#define SMALL_PICTURE (128 * 128) /* its patches overlap */
#define LEAST_QUIET_SHARE 0.04    /* of the natural patches; fewer are the fringe of a border */
/* Fewer natural patches than these, for each flat and each drawn one, are the busiest bits of a drawing. */
#define NATURAL_FOR_EACH_FLAT 0.02
#define NATURAL_FOR_EACH_DRAWN 0.12

typedef struct {
    const mrf_noisy_page *pages;
    int page_count, channels;
    bool is_folded;
    int width, height;             /* of the page, folded or not */
    int patch_width, patch_height; /* under 16 in a small picture, whose blocks then overlap */
    int step, columns, rows;
    size_t patch_count;
    uint8_t by_band[MRF_BLOCK_AREA];
    const mrf_block_kernels *kernels;
    mrf_block *blocks;
    uint8_t *kinds;
} lattice;

/* A picture too thin for a block is read as one line, along its length, cut into rows of a block's width. */
static bool read_folded_row(const mrf_noisy_page *page, int row, float *pixels) {
    const mrf_source *source = &page->source;
    const bool is_tall = source->height > source->width;
    const int length = is_tall ? source->height : source->width;
    for (int i = 0; i < BLOCK; i++) {
        const int64_t place = (int64_t)row * BLOCK + i;
        const int along = (int)(place % length), across = (int)(place / length);
        const int x = is_tall ? across : along, y = is_tall ? along : across;
        if (page->missing && page->missing[(size_t)y * source->width + x])
            return false;
        source->read(source, x, y, 1, pixels + i * source->channels);
    }
    return true;
}

static bool read_row(const mrf_noisy_page *page, int x, int y, int count, float *pixels) {
    for (int i = 0; page->missing && i < count; i++)
        if (page->missing[(size_t)y * page->source.width + x + i])
            return false;
    page->source.read(&page->source, x, y, count, pixels);
    return true;
}

/* The lattice may have more places than there is time for; then they are taken at even intervals. */
static bool read_patch(const lattice *grid, size_t index, mrf_patch *into) {
    const size_t in_page = (size_t)grid->columns * grid->rows;
    const size_t place = index * in_page * grid->page_count / grid->patch_count;
    const mrf_noisy_page *page = &grid->pages[place / in_page];
    const int x = (int)(place % in_page % grid->columns) * grid->step;
    const int y = (int)(place % in_page / grid->columns) * grid->step;
    for (int row = 0; row < grid->patch_height; row++)
        if (!(grid->is_folded ? read_folded_row(page, y + row, into->rows[row])
                              : read_row(page, x, y + row, grid->patch_width, into->rows[row])))
            return false;
    return true;
}

static void spread_blocks(const lattice *grid, const mrf_patch *pixels, int first_lane,
                          mrf_block_batch *batch) {
    const int channels = grid->channels, right = (grid->patch_width - BLOCK) * channels;
    for (int c = 0; c < channels; c++)
        for (int y = 0; y < BLOCK; y++) {
            const float *upper = pixels->rows[y] + c,
                        *lower = pixels->rows[y + grid->patch_height - BLOCK] + c;
            for (int x = 0; x < BLOCK; x++, upper += channels, lower += channels) {
                const float corners[MRF_PATCH_BLOCKS] = {upper[0], upper[right], lower[0], lower[right]};
                memcpy(&batch->samples[c][y * BLOCK + x][first_lane], corners, sizeof corners);
            }
        }
}

static void describe_patches(void *argument, size_t task, void *scratch) {
    const lattice *grid = argument;
    mrf_block_batch *batch = scratch;
    mrf_patch pixels = {.width = grid->patch_width, .height = grid->patch_height, .channels = grid->channels};
    for (size_t first = task * TASK_PATCHES; first < (task + 1) * TASK_PATCHES && first < grid->patch_count;
         first += BATCH_PATCHES) {
        for (size_t index = first; index < first + BATCH_PATCHES; index++) {
            const bool is_whole = index < grid->patch_count && read_patch(grid, index, &pixels);
            if (!is_whole)
                memset(pixels.rows, 0, sizeof pixels.rows);
            grid->kinds[index] = is_whole ? mrf_patch_kind_of(&pixels) : MRF_PATCH_MISSING;
            spread_blocks(grid, &pixels, (int)(index - first) * MRF_PATCH_BLOCKS, batch);
        }
        grid->kernels->describe(batch, grid->channels, grid->by_band,
                                &grid->blocks[first * MRF_PATCH_BLOCKS]);
    }
}

static void lay_out(lattice *grid) {
    const mrf_source *source = &grid->pages->source;
    const double pixels = (double)source->width * source->height;
    grid->is_folded = source->width < BLOCK || source->height < BLOCK;
    grid->width = grid->is_folded ? BLOCK : source->width;
    grid->height = grid->is_folded ? (int)(pixels / BLOCK) : source->height;
    if (grid->height < BLOCK)
        return;
    grid->patch_width = mrf_min(grid->width, SIDE);
    grid->patch_height = mrf_min(grid->height, SIDE);
    const int least_step = pixels * grid->page_count < SMALL_PICTURE ? BLOCK - 1 : SIDE - 1;
    grid->step = mrf_max(least_step, (int)sqrt(pixels / MOST_PATCHES)) | 1;
    grid->columns = (grid->width - grid->patch_width) / grid->step + 1;
    grid->rows = (grid->height - grid->patch_height) / grid->step + 1;
    grid->patch_count = (size_t)fmin((double)grid->columns * grid->rows * grid->page_count, MOST_PATCHES);
    for (int band = 0, listed = 0; band < MRF_NOISE_BANDS; band++)
        for (int i = 0; i < MRF_BLOCK_AREA; i++)
            if (mrf_noise_band(i % BLOCK, i / BLOCK) == band)
                grid->by_band[listed++] = (uint8_t)i;
}

/* Moves the blocks of the telling patches to the front, and counts them. */
static size_t keep_telling(const lattice *grid) {
    double counts[MRF_PATCH_KINDS] = {0};
    for (size_t i = 0; i < grid->patch_count; i++)
        counts[grid->kinds[i]]++;
    if (counts[MRF_PATCH_NATURAL] <
        NATURAL_FOR_EACH_FLAT * (counts[MRF_PATCH_CONSTANT] + counts[MRF_PATCH_QUIET]) +
            NATURAL_FOR_EACH_DRAWN * counts[MRF_PATCH_DRAWN])
        return 0;
    const bool keeps_quiet = counts[MRF_PATCH_QUIET] >= LEAST_QUIET_SHARE * counts[MRF_PATCH_NATURAL];
    size_t kept = 0;
    for (size_t i = 0; i < grid->patch_count; i++) {
        if (grid->kinds[i] != MRF_PATCH_NATURAL && (grid->kinds[i] != MRF_PATCH_QUIET || !keeps_quiet))
            continue;
        if (kept != i * MRF_PATCH_BLOCKS)
            memcpy(&grid->blocks[kept], &grid->blocks[i * MRF_PATCH_BLOCKS],
                   MRF_PATCH_BLOCKS * sizeof(mrf_block));
        kept += MRF_PATCH_BLOCKS;
    }
    return kept;
}

bool mrf_sample_blocks(const mrf_noisy_page *pages, int page_count, const mrf_context *context,
                       mrf_block_set *set, mrf_error *error) {
    lattice grid = {pages, page_count, pages->source.channels,
                    .kernels = mrf_block_kernels_for(context->isa)};
    lay_out(&grid);
    *set = (mrf_block_set){.channels = grid.channels, .is_folded = grid.is_folded};
    if (grid.patch_count == 0)
        return true;
    uint8_t kinds[MOST_PATCHES] = {0};
    grid.kinds = kinds;
    const int room = mrf_round_up((int)grid.patch_count, BATCH_PATCHES);
    if (!(grid.blocks = mrf_allocate((size_t)room * MRF_PATCH_BLOCKS, sizeof(mrf_block))))
        return mrf_out_of_memory(error);
    const mrf_loop loop = {(size_t)mrf_ceil_div(room, TASK_PATCHES), sizeof(mrf_block_batch),
                           describe_patches, &grid};
    if (!mrf_parallel(context, loop, error)) {
        mrf_free(grid.blocks);
        return false;
    }
    set->blocks = grid.blocks;
    set->count = keep_telling(&grid);
    return true;
}
