#include "server/image/xmp.h"

#include "core/base/numbers.h"

#include <libxml/parser.h>
#include <limits.h>
#include <string.h>

static bool is_about_places(const xmlNs *space, const xmlChar *name) {
    static const struct {
        const char *space, *name; /* how each starts */
    } properties[] = {
        {"http://ns.adobe.com/hdr-gain-map/", ""},
        {"http://ns.apple.com/HDRGainMap/", ""},
        {"http://ns.google.com/photos/",
         ""}, /* panoramas, depth maps, clips, and the list of appended files */
        {"http://www.metadataworkinggroup.com/schemas/regions/", ""},
        {"http://ns.microsoft.com/photo/1.2/", "RegionInfo"},
        {"http://iptc.org/std/Iptc4xmpExt/", "ImageRegion"},
        {"http://ns.adobe.com/camera-raw-settings/", ""},
        {"http://ns.adobe.com/exif/", "Pixel"},
        {"http://ns.adobe.com/exif/", "SubjectArea"},
        {"http://ns.adobe.com/exif/", "SubjectLocation"},
        {"http://ns.adobe.com/tiff/", "ImageWidth"},
        {"http://ns.adobe.com/tiff/", "ImageLength"},
    };
    for (size_t index = 0; space && space->href && index < MRF_COUNT(properties); index++)
        if (strncmp((const char *)space->href, properties[index].space, strlen(properties[index].space)) ==
                0 &&
            strncmp((const char *)name, properties[index].name, strlen(properties[index].name)) == 0)
            return true;
    return false;
}

/* The parser bounds the depth. */
static void prune(xmlNode *element) {
    for (xmlAttr *attribute = element->properties, *next = NULL; attribute; attribute = next) {
        next = attribute->next;
        if (is_about_places(attribute->ns, attribute->name))
            xmlRemoveProp(attribute);
    }
    for (xmlNode *child = xmlFirstElementChild(element), *next = NULL; child; child = next) {
        next = xmlNextElementSibling(child);
        if (is_about_places(child->ns, child->name)) {
            xmlUnlinkNode(child);
            xmlFreeNode(child);
        } else {
            prune(child);
        }
    }
}

bool xmp_drop_places(byte_buffer *xmp, mrf_error *error) {
    if (xmp->size == 0)
        return true;
    const char *text = (const char *)xmp->bytes;
    const int size = (int)strnlen(text, xmp->size < INT_MAX ? xmp->size : INT_MAX);
    xmlInitParser();
    xmlResetLastError();
    xmlDoc *document =
        xmlReadMemory(text, size, NULL, "UTF-8", XML_PARSE_NONET | XML_PARSE_NOERROR | XML_PARSE_NOWARNING);
    xmlNode *root = document && !document->intSubset ? xmlDocGetRootElement(document) : NULL;
    xmlBuffer *written = xmlBufferCreate();
    if (root && written) {
        prune(root);
        for (xmlNode *node = document->children; node; node = node->next)
            xmlNodeDump(written, document, node, 0, 0);
    }
    const xmlError *last = xmlGetLastError();
    xmp->size = 0;
    const bool ok = ((written && !(last && last->code == XML_ERR_NO_MEMORY)) || mrf_out_of_memory(error)) &&
                    buffer_append(xmp, xmlBufferContent(written), (size_t)xmlBufferLength(written), error);
    xmlResetLastError();
    xmlBufferFree(written);
    xmlFreeDoc(document);
    return ok;
}
