#include "server/image/jpeg/extended_xmp.h"

#include "server/image/byte_order.h"

#include <gnutls/crypto.h>
#include <string.h>

/* Each part starts with the name, the digest in hexadecimal, the size of the whole, and its own offset. */
#define DIGEST_BYTES 16
#define SIZE_AT (sizeof EXTENDED_XMP_NAME + 2 * DIGEST_BYTES)
#define OFFSET_AT (SIZE_AT + 4)
#define PART_AT (OFFSET_AT + 4)

bool extended_xmp_collect(const uint8_t *data, size_t size, byte_buffer *extension, mrf_error *error) {
    return size < PART_AT || number_load(data + OFFSET_AT, 4, true) != extension->size ||
           buffer_append(extension, data + PART_AT, size - PART_AT, error);
}

/* The offset of some markup, or the size if it is absent. */
static size_t find(const byte_buffer *xml, const char *markup) {
    const uint8_t *found = xml->size ? memmem(xml->bytes, xml->size, markup, strlen(markup)) : NULL;
    return found ? (size_t)(found - xml->bytes) : xml->size;
}

bool extended_xmp_merge(const byte_buffer *extension, byte_buffer *xmp, mrf_error *error) {
    const size_t start = find(extension, "<rdf:Description"), end = find(extension, "</rdf:RDF>");
    const size_t place = find(xmp, "</rdf:RDF>");
    if (start >= end || end == extension->size || place == xmp->size)
        return true;
    if (!buffer_reserve(xmp, end - start, error))
        return false;
    memmove(xmp->bytes + place + (end - start), xmp->bytes + place, xmp->size - place);
    memcpy(xmp->bytes + place, extension->bytes + start, end - start);
    xmp->size += end - start;
    return true;
}

static bool write_ordinary_packet(encoding *job, const char *digest) {
    char packet[400];
    snprintf(packet, sizeof packet,
             "<?xpacket begin=\"\xef\xbb\xbf\" id=\"W5M0MpCehiHzreSzNTczkc9d\"?>"
             "<x:xmpmeta xmlns:x=\"adobe:ns:meta/\">"
             "<rdf:RDF xmlns:rdf=\"http://www.w3.org/1999/02/22-rdf-syntax-ns#\">"
             "<rdf:Description rdf:about=\"\" xmlns:xmpNote=\"http://ns.adobe.com/xmp/note/\" "
             "xmpNote:HasExtendedXMP=\"%.32s\"/></rdf:RDF></x:xmpmeta><?xpacket end=\"r\"?>",
             digest);
    return segments_append(job, JPEG_APP0 + 1, SEGMENT_XMP_NAME, sizeof SEGMENT_XMP_NAME,
                           (const uint8_t *)packet, strlen(packet));
}

bool extended_xmp_write(encoding *job) {
    const byte_buffer *xmp = &job->metadata->xmp;
    /* An extension has no packet wrapper. */
    const size_t end = find(xmp, "<?xpacket end"), root = find(xmp, "<x:xmpmeta");
    const uint8_t *extension = xmp->bytes + (root < end ? root : 0);
    const size_t size = end - (size_t)(extension - xmp->bytes);
    uint8_t digest[DIGEST_BYTES] = {0};
    char header[PART_AT] = EXTENDED_XMP_NAME;
    gnutls_hash_fast(GNUTLS_DIG_MD5, extension, size, digest);
    for (size_t index = 0; index < DIGEST_BYTES; index++)
        snprintf(header + sizeof EXTENDED_XMP_NAME + 2 * index, 3, "%02X", digest[index]);
    number_store((uint8_t *)header + SIZE_AT, 4, true, size);
    bool ok = write_ordinary_packet(job, header + sizeof EXTENDED_XMP_NAME);
    const size_t room = SEGMENT_MAX_BYTES - PART_AT;
    for (size_t at = 0; ok && at < size; at += room) {
        number_store((uint8_t *)header + OFFSET_AT, 4, true, at);
        ok = segments_append(job, JPEG_APP0 + 1, header, PART_AT, extension + at,
                             size - at < room ? size - at : room);
    }
    return ok;
}
