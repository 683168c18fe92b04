/* A photograph's differences are small but do not repeat, so a Huffman code alone packs them tighter than a
 * search for matches does, in a quarter of the time. Flat pictures get the search. */
#include "server/image/deflate.h"

#include "server/image/byte_order.h"

#include <endian.h>
#include <string.h>

#define SAMPLING_STEP 7 /* shares no factor with the size of a pixel */
#define REPETITIVE_PERCENT 65
#define END_OF_BLOCK 256
#define FRAMING_BYTES 1024

/* At levels 1 and 2, ISA-L 2.30's output depends on the address of its stream. */
#define MATCHING_LEVEL 3

typedef struct {
    uint8_t *next;
    uint64_t bits;
    unsigned count;
} bit_writer;

static inline void put_bits(bit_writer *writer, uint64_t bits, unsigned count) {
    writer->bits |= bits << writer->count;
    writer->count += count;
}

static inline void put_symbol(bit_writer *writer, const struct isal_hufftables *codes, int symbol) {
    put_bits(writer, codes->lit_table[symbol], codes->lit_table_sizes[symbol]);
}

/* Leaves at most 7 bits behind, which makes room for three codes of 15. */
static inline void flush_bytes(bit_writer *writer) {
    const uint64_t word = htole64(writer->bits);
    memcpy(writer->next, &word, sizeof word);
    writer->next += writer->count / 8;
    writer->bits >>= writer->count & ~7U;
    writer->count %= 8;
}

/* Counts a sample of the bytes, and tells whether most repeat the one before. */
static bool sample_is_repetitive(const uint8_t *bytes, size_t size, struct isal_huff_histogram *histogram) {
    memset(histogram, 0, offsetof(struct isal_huff_histogram, hash_table));
    size_t repeats = 0;
    for (size_t at = 1; at < size; at += SAMPLING_STEP) {
        histogram->lit_len_histogram[bytes[at]]++;
        repeats += bytes[at] == bytes[at - 1];
    }
    return 100 * SAMPLING_STEP * repeats > REPETITIVE_PERCENT * size;
}

/* Writes a block of literals, then an empty stored block to reach a byte's end. Gives the size. */
static size_t write_literals(const struct isal_hufftables *codes, const uint8_t *bytes, size_t size,
                             bool is_last, uint8_t *output) {
    memcpy(output, codes->deflate_hdr, codes->deflate_hdr_count);
    output[0] &= ~1U; /* not the final block */
    bit_writer writer = {output + codes->deflate_hdr_count, 0, 0};
    put_bits(&writer,
             codes->deflate_hdr[codes->deflate_hdr_count] & ((1U << codes->deflate_hdr_extra_bits) - 1),
             codes->deflate_hdr_extra_bits);
    size_t at = 0;
    for (; at + 3 <= size; at += 3) {
        put_symbol(&writer, codes, bytes[at]);
        put_symbol(&writer, codes, bytes[at + 1]);
        put_symbol(&writer, codes, bytes[at + 2]);
        flush_bytes(&writer);
    }
    for (; at < size; at++)
        put_symbol(&writer, codes, bytes[at]);
    put_symbol(&writer, codes, END_OF_BLOCK);
    put_bits(&writer, is_last, 3);
    flush_bytes(&writer);
    put_bits(&writer, 0, (8 - writer.count) % 8);
    put_bits(&writer, 0xffff0000, 32); /* a length of 0, and its complement */
    flush_bytes(&writer);
    return (size_t)(writer.next - output);
}

/* Stores what does not shrink. */
static bool append_matches(deflate_workspace *workspace, const uint8_t *bytes, size_t size, bool is_last,
                           byte_buffer *output, mrf_error *error) {
    struct isal_zstream *stream = &workspace->stream;
    isal_deflate_stateless_init(stream);
    stream->level = MATCHING_LEVEL;
    stream->level_buf = workspace->tokens;
    stream->level_buf_size = sizeof workspace->tokens;
    stream->flush = is_last ? NO_FLUSH : FULL_FLUSH;
    stream->end_of_stream = is_last;
    stream->next_in = (uint8_t *)bytes;
    stream->avail_in = (uint32_t)size;
    stream->next_out = output->bytes + output->size;
    stream->avail_out = (uint32_t)(2 * size + FRAMING_BYTES);
    const int status = isal_deflate_stateless(stream);
    if (status != COMP_OK)
        return mrf_fail(error, MRF_INTERNAL, "compression failed with status %d; try another format", status);
    output->size += stream->total_out;
    return true;
}

bool deflate_piece(deflate_workspace *workspace, const uint8_t *bytes, size_t size, bool is_first,
                   bool is_last, byte_buffer *output, mrf_error *error) {
    static const uint8_t zlib_header[] = {0x78, 0x01};
    if ((is_first && !buffer_append(output, zlib_header, sizeof zlib_header, error)) ||
        !buffer_reserve(output, 2 * size + FRAMING_BYTES, error))
        return false;
    if (!sample_is_repetitive(bytes, size, &workspace->histogram) &&
        isal_create_hufftables(&workspace->codes, &workspace->histogram) == 0) {
        const size_t written =
            write_literals(&workspace->codes, bytes, size, is_last, output->bytes + output->size);
        if (written < size) {
            output->size += written;
            return true;
        }
    }
    return append_matches(workspace, bytes, size, is_last, output, error);
}

bool deflate_stream(deflate_workspace *workspace, const uint8_t *bytes, size_t size, byte_buffer *output,
                    mrf_error *error) {
    uint8_t checksum[4];
    number_store(checksum, sizeof checksum, true, isal_adler32(1, bytes, size));
    return deflate_piece(workspace, bytes, size, true, true, output, error) &&
           buffer_append(output, checksum, sizeof checksum, error);
}
