#include "server/image/tiff/georeference.h"

#include "server/image/byte_order.h"

enum { TIE_COLUMN, TIE_ROW, TIE_X = 3, TIE_Y, TIE_NUMBERS = 6 };
enum { RPC_ROW_OFFSET = 2, RPC_COLUMN_OFFSET };
enum { MATRIX_SIDE = 4 };

typedef struct {
    uint8_t *bytes;
    size_t count; /* 0 if the tag is absent */
    bool is_big_endian;
} doubles;

static doubles doubles_of(tag_set *tags, uint16_t id) {
    const tag *entry = tags_find(tags, id);
    if (!entry || entry->type != TIFF_DOUBLE)
        return (doubles){0};
    return (doubles){tags->values.bytes + entry->start, entry->size / sizeof(double), tags->is_big_endian};
}

static double get(doubles list, size_t index) {
    return index < list.count ? double_load(list.bytes + sizeof(double) * index, list.is_big_endian) : 0;
}

static void add(doubles list, size_t index, double amount) {
    if (index < list.count)
        double_store(list.bytes + sizeof(double) * index, list.is_big_endian, get(list, index) + amount);
}

void georeference_move(tag_set *tags, int left, int top) {
    const doubles ties = doubles_of(tags, TAG_GEOTIFF_TIE_POINTS),
                  scale = doubles_of(tags, TAG_GEOTIFF_SCALE);
    /* Many readers take a lone tie point to be the first pixel's, so its place moves and its pixel stays. */
    if (ties.count == TIE_NUMBERS && scale.count >= 2) {
        add(ties, TIE_X, left * get(scale, 0));
        add(ties, TIE_Y, -top * get(scale, 1));
    } else {
        for (size_t first = 0; first < ties.count; first += TIE_NUMBERS) {
            add(ties, first + TIE_COLUMN, -left);
            add(ties, first + TIE_ROW, -top);
        }
    }
    const doubles matrix = doubles_of(tags, TAG_GEOTIFF_MATRIX);
    for (size_t row = 0; row < matrix.count; row += MATRIX_SIDE)
        add(matrix, row + MATRIX_SIDE - 1, left * get(matrix, row) + top * get(matrix, row + 1));
    const doubles polynomials = doubles_of(tags, TIFFTAG_RPCCOEFFICIENT);
    add(polynomials, RPC_ROW_OFFSET, -top);
    add(polynomials, RPC_COLUMN_OFFSET, -left);
}
