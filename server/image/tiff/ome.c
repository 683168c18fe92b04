/* The XML may list thousands of planes, so it is streamed and never held as a tree. */
#include "server/image/tiff/ome.h"

#include "core/base/numbers.h"

#include <libxml/xmlreader.h>
#include <libxml/xmlwriter.h>
#include <stdlib.h>
#include <string.h>

#define NUMBER_BYTES 16

/* libxml2 would print its errors. It keeps this handler, and the last error, for each thread apart. */
static void ignore_error(void *owner, const char *format, ...) {
    (void)owner;
    (void)format;
}

/* Some microscopes write the µ of their units in Latin-1, whatever the XML declares. */
static xmlTextReaderPtr open_reader(const char *text) {
    xmlInitParser();
    xmlSetGenericErrorFunc(NULL, ignore_error);
    xmlResetLastError();
    return xmlReaderForDoc(BAD_CAST text, NULL, xmlCheckUTF8(BAD_CAST text) ? "UTF-8" : "ISO-8859-1",
                           XML_PARSE_NONET | XML_PARSE_IGNORE_ENC);
}

static bool close_reader(xmlTextReaderPtr reader, mrf_error *error) {
    const xmlError *last = xmlGetLastError();
    const bool had_memory = reader && !(last && last->code == XML_ERR_NO_MEMORY);
    xmlFreeTextReader(reader);
    xmlResetLastError();
    return had_memory || mrf_out_of_memory(error);
}

/* Of an element or attribute, in any namespace. */
static bool is_named(xmlTextReaderPtr reader, const char *name) {
    return xmlStrEqual(xmlTextReaderConstLocalName(reader), BAD_CAST name);
}

/* Valid until the reader moves. Empty if the element has no such attribute. */
static const char *attribute(xmlTextReaderPtr reader, const char *name) {
    const xmlChar *value =
        xmlTextReaderMoveToAttribute(reader, BAD_CAST name) == 1 ? xmlTextReaderConstValue(reader) : NULL;
    return value ? (const char *)value : "";
}

static int size_of(xmlTextReaderPtr reader, const char *name) {
    return axes_bounded(strtoll(attribute(reader, name), NULL, 10));
}

static bool find(xmlTextReaderPtr reader, const char *name) {
    while (xmlTextReaderRead(reader) == 1)
        if (is_named(reader, name) && xmlTextReaderNodeType(reader) == XML_READER_TYPE_ELEMENT)
            return true;
    return false;
}

/* DimensionOrder lists the axes from the quickest, as in XYZCT. SizeC counts each sample of an RGB page. */
static void read_pixels(xmlTextReaderPtr reader, stack_axes *axes) {
    axes->slices = (stack_axis){size_of(reader, "SizeZ"), 1};
    axes->times = (stack_axis){size_of(reader, "SizeT"), 1};
    const int samples = size_of(reader, "SizeC");
    char order[6];
    snprintf(order, sizeof order, "%s", attribute(reader, "DimensionOrder"));
    /* The element that follows is a Channel, if there is any. */
    while (xmlTextReaderRead(reader) == 1 && xmlTextReaderNodeType(reader) != XML_READER_TYPE_ELEMENT)
        ;
    axes->channels = (stack_axis){
        axes_bounded(samples / (is_named(reader, "Channel") ? size_of(reader, "SamplesPerPixel") : 1)), 1};
    long long stride = 1;
    for (const char *name = order; *name; name++) {
        stack_axis *axis = *name == 'C'   ? &axes->channels
                           : *name == 'Z' ? &axes->slices
                           : *name == 'T' ? &axes->times
                                          : NULL;
        if (axis) {
            axis->stride = (int)stride;
            stride = axes_bounded(stride * axis->size);
        }
    }
}

static bool are_equal(stack_axis a, stack_axis b) {
    return a.size == b.size && a.stride == b.stride;
}

/* Each position has its own Pixels. The first one's axes hold until another's differ. */
bool ome_read_axes(const char *text, stack_axes *axes, mrf_error *error) {
    xmlTextReaderPtr reader = open_reader(text);
    for (int position = 0; reader && !axes->regular_pages && find(reader, "Pixels"); position++) {
        stack_axes own = *axes;
        read_pixels(reader, position ? &own : axes);
        if (position && !(are_equal(own.channels, axes->channels) && are_equal(own.slices, axes->slices) &&
                          are_equal(own.times, axes->times)))
            axes->regular_pages =
                axes_bounded((long long)axes_bounded((long long)position * axes->channels.size) *
                             axes->slices.size * axes->times.size);
    }
    return close_reader(reader, error);
}

static bool states_axes(xmlTextReaderPtr reader) {
    static const char *const names[] = {"OME", "Image", "Pixels", "Channel", "TiffData"};
    for (size_t index = 0; index < MRF_COUNT(names); index++)
        if (is_named(reader, names[index]))
            return true;
    return false;
}

const char *ome_type_name(mrf_sample_type type) {
    static const char *const names[] = {
        [MRF_U8] = "uint8",   [MRF_I8] = "int8",   [MRF_U16] = "uint16", [MRF_I16] = "int16",
        [MRF_U32] = "uint32", [MRF_I32] = "int32", [MRF_F32] = "float",  [MRF_F64] = "double"};
    return names[type];
}

/* The value of the current attribute of Pixels. A new number is written in `room`. */
static const char *pixels_attribute(xmlTextReaderPtr reader, const axes_change *change,
                                    char room[NUMBER_BYTES]) {
    const bool is_retyped = change->type != change->old_type;
    if (is_retyped && is_named(reader, "Type"))
        return ome_type_name(change->type);
    const int number = is_named(reader, "SizeX")   ? change->excerpt.area.width
                       : is_named(reader, "SizeY") ? change->excerpt.area.height
                       : is_retyped && is_named(reader, "SignificantBits")
                           ? 8 * (int)mrf_sample_bytes(change->type)
                           : 0;
    snprintf(room, NUMBER_BYTES, "%d", number);
    return number ? room : (const char *)xmlTextReaderConstValue(reader);
}

static bool copy_element(xmlTextReaderPtr reader, const axes_change *change, xmlTextWriterPtr writer) {
    const bool is_empty = xmlTextReaderIsEmptyElement(reader), is_pixels = is_named(reader, "Pixels");
    bool ok = xmlTextWriterStartElement(writer, xmlTextReaderConstName(reader)) >= 0;
    while (ok && xmlTextReaderMoveToNextAttribute(reader) == 1) {
        char room[NUMBER_BYTES];
        const xmlChar *value =
            is_pixels ? BAD_CAST pixels_attribute(reader, change, room) : xmlTextReaderConstValue(reader);
        ok = xmlTextWriterWriteAttribute(writer, xmlTextReaderConstName(reader), value) >= 0;
    }
    return ok && (!is_empty || xmlTextWriterEndElement(writer) >= 0);
}

static bool copy_node(xmlTextReaderPtr reader, const axes_change *change, xmlTextWriterPtr writer) {
    switch (xmlTextReaderNodeType(reader)) {
    case XML_READER_TYPE_ELEMENT:
        return copy_element(reader, change, writer);
    case XML_READER_TYPE_END_ELEMENT:
        return xmlTextWriterEndElement(writer) >= 0;
    case XML_READER_TYPE_COMMENT:
        return xmlTextWriterWriteComment(writer, xmlTextReaderConstValue(reader)) >= 0;
    case XML_READER_TYPE_TEXT:
    case XML_READER_TYPE_CDATA:
    case XML_READER_TYPE_SIGNIFICANT_WHITESPACE:
        return xmlTextWriterWriteString(writer, xmlTextReaderConstValue(reader)) >= 0;
    default:
        return true;
    }
}

bool ome_rewrite(const char *text, const axes_change *change, byte_buffer *result, mrf_error *error) {
    xmlTextReaderPtr reader = open_reader(text);
    xmlBufferPtr xml = xmlBufferCreate();
    xmlTextWriterPtr writer = xml ? xmlNewTextWriterMemory(xml, false) : NULL;
    bool is_written = reader && writer && xmlTextWriterStartDocument(writer, NULL, "UTF-8", NULL) >= 0;
    int status = is_written ? xmlTextReaderRead(reader) : -1;
    while (is_written && status == 1) {
        const bool is_stale =
            change->excerpt.area.width && (is_named(reader, "ROI") || is_named(reader, "ROIRef"));
        const bool is_kept = change->strips ? states_axes(reader) : !is_stale;
        is_written = !is_kept || copy_node(reader, change, writer);
        status = is_kept ? xmlTextReaderRead(reader) : xmlTextReaderNext(reader);
    }
    is_written = is_written && xmlTextWriterFlush(writer) >= 0;
    xmlFreeTextWriter(writer);
    const bool ok =
        close_reader(reader, error) && (is_written || mrf_out_of_memory(error)) &&
        (status != 0 || buffer_append(result, xmlBufferContent(xml), (size_t)xmlBufferLength(xml), error));
    xmlBufferFree(xml);
    return ok;
}
