#include "server/image/deflate.h"

bool deflate_append(deflate_workspace *workspace, const uint8_t *bytes, size_t size, deflate_framing framing,
                    byte_buffer *output, mrf_error *error) {
    /* What does not shrink is stored, at 5 bytes a block of 64 KB. */
    const size_t bound = size + size / 4096 + 1024;
    if (!buffer_reserve(output, bound, error))
        return false;
    struct isal_zstream *stream = &workspace->stream;
    isal_deflate_stateless_init(stream);
    stream->level = 1;
    stream->level_buf = workspace->tokens;
    stream->level_buf_size = sizeof workspace->tokens;
    stream->gzip_flag = framing == DEFLATE_ZLIB_STREAM ? IGZIP_ZLIB : IGZIP_DEFLATE;
    stream->flush = framing == DEFLATE_INNER_PIECE ? FULL_FLUSH : NO_FLUSH;
    stream->end_of_stream = framing != DEFLATE_INNER_PIECE;
    stream->next_in = (uint8_t *)bytes;
    stream->avail_in = (uint32_t)size;
    stream->next_out = output->bytes + output->size;
    stream->avail_out = (uint32_t)bound;
    const int status = isal_deflate_stateless(stream);
    if (status != COMP_OK)
        return mrf_fail(error, MRF_INTERNAL, "compression failed with status %d; try another format", status);
    output->size += stream->total_out;
    return true;
}
