/* The codecs against the libraries' own slow paths, and against themselves under other schedules.
 * tests/http/test_formats*.py hold them against other programs. */
#include "core/base/numbers.h"
#include "core/base/random.h"
#include "server/image/deflate.h"
#include "server/image/picture.h"
#include "server/image/png/read_plain.h"
#include "server/image/tiff/axes.h"
#include "tests/unit/harness.h"

#include <png.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <jpeglib.h>

static const mrf_context serial = {0};

static size_t bytes_of(const mrf_image *page) {
    return mrf_image_row_bytes(page) * (size_t)page->height;
}

/* A slope under noise of `bits` bits in every byte. */
static mrf_image noisy_page(int width, int height, int channels, mrf_sample_type type, int bits,
                            mrf_random *random) {
    mrf_image page = {width,       height, channels, .is_rgb = channels >= 3, .has_alpha = channels % 2 == 0,
                      .type = type};
    mrf_error error;
    CHECK_OK(mrf_image_allocate(&page, &error), error);
    const size_t row_bytes = mrf_image_row_bytes(&page);
    for (int y = 0; y < height; y++) {
        uint8_t *row = mrf_image_row(&page, y);
        for (size_t at = 0; at < row_bytes; at++)
            row[at] = (uint8_t)((at + (size_t)y) / 64 + (mrf_random_bits(random) & ((1U << bits) - 1)));
    }
    return page;
}

static picture_bytes encoded(mrf_image *page, picture_format format, const mrf_context *context) {
    picture_bytes file;
    mrf_error error;
    CHECK_OK(picture_encode(&(picture){.page_count = 1, .pages = page},
                            &(picture_writing){format, .is_lossless = true}, context, &file, &error),
             error);
    return file;
}

static void check_decodes_to(const void *file, size_t size, const mrf_image *page,
                             const mrf_context *context) {
    const picture_reading reading = {.destination = PICTURE_TIFF};
    picture decoded;
    picture_header header;
    mrf_error error;
    CHECK_OK(picture_probe(file, size, &reading, &header, &error), error);
    CHECK_OK(picture_decode(file, size, &reading, context, &decoded, &error), error);
    CHECK(header.sample_bytes == bytes_of(page) && header.pixels == (int64_t)page->width * page->height);
    CHECK(decoded.pages->width == page->width && decoded.pages->channels == page->channels);
    CHECK(decoded.pages->type == page->type && decoded.pages->has_alpha == page->has_alpha);
    CHECK(memcmp(decoded.pages->samples, page->samples, bytes_of(page)) == 0);
    picture_free(&decoded);
}

static void check_same_file(picture_bytes first, picture_bytes second) {
    CHECK(first.size == second.size && memcmp(first.data, second.data, first.size) == 0);
    free(second.data);
}

TEST(picture_lossless_formats_round_trip_under_any_schedule) {
    mrf_random random = {1};
    for (int trial = 0; trial < 120; trial++) {
        const picture_format format = trial % 10 == 0 ? PICTURE_WEBP : trial % 2 ? PICTURE_PNG : PICTURE_TIFF;
        const int channels = format == PICTURE_WEBP
                                 ? 3 + trial / 10 % 2
                                 : 1 + mrf_random_below(&random, format == PICTURE_TIFF ? 7 : 4);
        const mrf_sample_type type =
            picture_format_nearest_type(format, (mrf_sample_type)mrf_random_below(&random, 8));
        const int side = trial % 3 ? 300 : 4;
        const int width = 1 + mrf_random_below(&random, side);
        const int height = 1 + mrf_random_below(&random, side);
        mrf_image page = noisy_page(width, height, channels, type, trial % 9, &random);
        const picture_bytes file = encoded(&page, format, &serial);
        const mrf_context hostile = test_hostile_context((mrf_isa)(trial % (mrf_isa_best() + 1)));
        check_same_file(file, encoded(&page, format, &hostile));
        check_decodes_to(file.data, file.size, &page, &hostile);
        free(file.data);
        mrf_image_free(&page);
    }
}

/* Some of ISA-L's levels hash the address of their stream where they mean the third byte. */
TEST(picture_compression_does_not_depend_on_its_workspace) {
    enum { PLACES = 3000, DISTANCE = 65536 };
    mrf_random random = {2};
    uint8_t bytes[600];
    for (size_t at = 0; at < sizeof bytes; at++)
        bytes[at] = at < 20 || at % 8 == 0 ? (uint8_t)mrf_random_bits(&random) : bytes[at - 1];
    memcpy(bytes + 300, bytes + 2, 12);
    const size_t size = (size_t)PLACES * DISTANCE + sizeof(deflate_workspace);
    char *room = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(room != MAP_FAILED);
    byte_buffer first = {0};
    mrf_error error;
    CHECK_OK(deflate_stream((deflate_workspace *)room, bytes, sizeof bytes, &first, &error), error);
    for (size_t place = 1; place < PLACES; place++) {
        byte_buffer again = {0};
        madvise(room + (place - 1) * DISTANCE, DISTANCE, MADV_DONTNEED);
        CHECK_OK(deflate_stream((deflate_workspace *)(room + place * DISTANCE), bytes, sizeof bytes, &again,
                                &error),
                 error);
        check_same_file((picture_bytes){first.bytes, first.size}, (picture_bytes){again.bytes, again.size});
    }
    buffer_free(&first);
    munmap(room, size);
}

static picture_bytes written_by_libpng(const mrf_image *page, int filters, size_t chunk_bytes) {
    char *bytes = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&bytes, &size);
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
    png_infop info = png_create_info_struct(png);
    CHECK(stream && info);
    png_init_io(png, stream);
    png_set_filter(png, 0, filters);
    png_set_compression_level(png, 1);
    png_set_compression_buffer_size(png, chunk_bytes);
    png_set_IHDR(
        png, info, (png_uint_32)page->width, (png_uint_32)page->height, page->type == MRF_U16 ? 16 : 8,
        (page->is_rgb ? PNG_COLOR_MASK_COLOR : 0) | (page->has_alpha ? PNG_COLOR_MASK_ALPHA : 0), 0, 0, 0);
    png_write_info(png, info);
    png_set_swap(png);
    for (int y = 0; y < page->height; y++)
        png_write_row(png, mrf_image_row(page, y));
    png_write_end(png, NULL);
    png_destroy_write_struct(&png, &info);
    fclose(stream);
    return (picture_bytes){(uint8_t *)bytes, size};
}

/* Called directly: through picture_decode, libpng would cover for it. */
TEST(picture_quick_png_path_undoes_every_filter) {
    mrf_random random = {3};
    for (int trial = 0; trial < 40; trial++) {
        const bool is_large = trial % 7 == 0;
        mrf_image page = noisy_page(is_large ? 401 : 37, is_large ? 523 : 21, 1 + trial % 4,
                                    trial / 4 % 2 ? MRF_U16 : MRF_U8, trial % 3 ? 8 : 2, &random);
        const picture_bytes file =
            written_by_libpng(&page, PNG_FILTER_NONE << trial / 8, is_large ? 8192 : 7);
        mrf_error error;
        mrf_image read = page;
        CHECK_OK(mrf_image_allocate(&read, &error), error);
        FOR_EACH_ISA(isa) {
            const mrf_context hostile = test_hostile_context(isa);
            bool is_done = false;
            memset(read.samples, 0, bytes_of(&read));
            CHECK_OK(
                read_plain_samples(&(decoding){file.data, file.size, .context = &hostile, .error = &error},
                                   &read, &is_done),
                error);
            CHECK(is_done && memcmp(read.samples, page.samples, bytes_of(&page)) == 0);
        }
        free(file.data);
        mrf_image_free(&read);
        mrf_image_free(&page);
    }
}

static picture_bytes written_by_libjpeg(const mrf_image *page) {
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct codec = {.err = jpeg_std_error(&errors)};
    unsigned char *bytes = NULL;
    unsigned long size = 0;
    jpeg_create_compress(&codec);
    jpeg_mem_dest(&codec, &bytes, &size);
    codec.image_width = (JDIMENSION)page->width;
    codec.image_height = (JDIMENSION)page->height;
    codec.input_components = page->channels;
    codec.in_color_space = page->is_rgb ? JCS_RGB : JCS_GRAYSCALE;
    jpeg_set_defaults(&codec);
    jpeg_set_quality(&codec, PICTURE_DEFAULT_JPEG_QUALITY, TRUE);
    codec.comp_info[0].h_samp_factor = codec.comp_info[0].v_samp_factor = 1;
    jpeg_start_compress(&codec, TRUE);
    for (int y = 0; y < page->height; y++)
        jpeg_write_scanlines(&codec, &(JSAMPROW){mrf_image_row(page, y)}, 1);
    jpeg_finish_compress(&codec);
    jpeg_destroy_compress(&codec);
    return (picture_bytes){bytes, size};
}

static void read_with_libjpeg(picture_bytes file, mrf_image *page) {
    struct jpeg_error_mgr errors;
    struct jpeg_decompress_struct codec = {.err = jpeg_std_error(&errors)};
    jpeg_create_decompress(&codec);
    jpeg_mem_src(&codec, file.data, file.size);
    jpeg_read_header(&codec, TRUE);
    jpeg_start_decompress(&codec);
    for (int y = 0; y < page->height; y++)
        jpeg_read_scanlines(&codec, &(JSAMPROW){mrf_image_row(page, y)}, 1);
    jpeg_finish_decompress(&codec);
    CHECK(errors.num_warnings == 0);
    jpeg_destroy_decompress(&codec);
}

TEST(picture_jpeg_strips_equal_a_serial_encoding) {
    static const int sizes[][2] = {{1, 1}, {1, 20000}, {20000, 1}, {1203, 797}, {512, 128}};
    mrf_random random = {5};
    const mrf_context hostile = test_hostile_context(mrf_isa_best());
    for (size_t index = 0; index < 2 * MRF_COUNT(sizes); index++) {
        const int channels = index % 2 ? 3 : 1;
        mrf_image page = noisy_page(sizes[index / 2][0], sizes[index / 2][1], channels, MRF_U8, 5, &random);
        const picture_bytes file = encoded(&page, PICTURE_JPEG, &serial);
        const picture_bytes reference = written_by_libjpeg(&page);
        check_same_file(file, encoded(&page, PICTURE_JPEG, &hostile));
        read_with_libjpeg(file, &page);
        check_decodes_to(reference.data, reference.size, &page, &serial);
        free(file.data);
        free(reference.data);
        mrf_image_free(&page);
    }
}

TEST(picture_cut_anywhere_is_refused_or_whole) {
    mrf_random random = {6};
    mrf_image page = noisy_page(13, 11, 3, MRF_U8, 6, &random);
    for (picture_format format = 0; format <= PICTURE_WEBP; format++) {
        const picture_bytes file = encoded(&page, format, &serial);
        picture whole;
        mrf_error error;
        CHECK_OK(picture_decode(file.data, file.size, &(picture_reading){0}, &serial, &whole, &error), error);
        for (size_t size = 12; size < file.size; size++) {
            uint8_t *cut = malloc(size);
            CHECK(cut);
            picture decoded;
            if (picture_decode(memcpy(cut, file.data, size), size, &(picture_reading){0}, &serial, &decoded,
                               &error))
                check_decodes_to(cut, size, whole.pages, &serial);
            else
                CHECK(error.status == MRF_UNPROCESSABLE && !decoded.pages);
            picture_free(&decoded);
            free(cut);
        }
        picture_free(&whole);
        free(file.data);
    }
    mrf_image_free(&page);
}

static bool always(void *owner) {
    (void)owner;
    return true;
}

TEST(picture_work_can_be_cancelled) {
    mrf_random random = {7};
    mrf_image page = noisy_page(400, 400, 3, MRF_U8, 4, &random);
    const mrf_context cancelled = {.is_cancelled = always};
    for (picture_format format = 0; format <= PICTURE_WEBP; format++) {
        picture_bytes file;
        picture decoded;
        mrf_error error;
        CHECK(!picture_encode(&(picture){.page_count = 1, .pages = &page},
                              &(picture_writing){.format = format}, &cancelled, &file, &error));
        CHECK(error.status == MRF_CANCELLED && !file.data);
        file = encoded(&page, format, &serial);
        CHECK(!picture_decode(file.data, file.size, &(picture_reading){0}, &cancelled, &decoded, &error));
        CHECK(error.status == MRF_CANCELLED);
        free(file.data);
    }
    mrf_image_free(&page);
}

TEST(picture_axes_give_the_channel_of_a_page) {
    static const struct {
        const char *description;
        int channels, stride;
    } cases[] = {
        {"ImageJ=1.53t\nimages=24\nchannels=2\nslices=3\nframes=4\n", 2, 1},
        {"<OME><Pixels DimensionOrder=\"XYZCT\" SizeC=\"2\" SizeZ=\"3\" SizeT=\"4\"/></OME>", 2, 3},
        {"<OME><Pixels DimensionOrder='XYTZC' SizeC='2' SizeZ='3' SizeT='4'/></OME>", 2, 12},
        {"<OME><Pixels DimensionOrder=\"XYCZT\" SizeC=\"3\"><Channel SamplesPerPixel=\"3\"/></Pixels></OME>",
         1, 1},
        {"<!-- SizeC=\"9\" --><o:OME xmlns:o='x'><o:Pixels\nSizeC = '2' Unit='\xb5m' SizeZ='3' "
         "DimensionOrder='XYZCT'/></o:OME>",
         2, 3},
        {"{\"shape\": [4, 2, 3, 64, 64], \"axes\": \"TCZYX\"}", 2, 3},
        {"{\"shape\": [5, 64, 64, 2], \"axes\": \"ZYXC\"}", 1, 1},
        {"channels=7 at dusk", 1, 1},
    };
    for (size_t index = 0; index < MRF_COUNT(cases); index++) {
        tag_set tags = {0};
        stack_axes axes;
        mrf_error error;
        const char *text = cases[index].description;
        CHECK_OK(tags_put(&tags, TIFFTAG_IMAGEDESCRIPTION, TIFF_ASCII, text, strlen(text), &error), error);
        CHECK_OK(axes_read(&tags, &axes, &error), error);
        CHECK(axes.channels.size == cases[index].channels && axes.channels.stride == cases[index].stride);
        tags_free(&tags);
    }
}
