/* The descriptions in which ImageJ, OME and tifffile say what a stack's pages are. */
#ifndef SERVER_IMAGE_TIFF_AXES_H
#define SERVER_IMAGE_TIFF_AXES_H

#include "server/image/excerpt.h"
#include "server/image/tags.h"

typedef enum { AXES_NONE, AXES_IMAGEJ, AXES_OME, AXES_TIFFFILE } axes_kind;

/* Page p lies at p / stride % size. */
typedef struct {
    int size, stride;
} stack_axis;

static inline int axis_place(stack_axis axis, int page) {
    return page / axis.stride % axis.size;
}

typedef struct {
    axes_kind kind;
    stack_axis channels, times, slices; /* `times` is also any axis of unknown meaning */
    int regular_pages;                  /* the axes hold for this many, if that is not 0 */
    bool hides_pages;                   /* further pages may follow the first without a directory */
} stack_axes;

/* A size that a description states, within bounds that keep products of two from overflowing. */
int axes_bounded(long long size);

bool axes_read(const tag_set *tags, stack_axes *axes, mrf_error *error);

/* The first of the pages that differ from this one only in time or, without a series in time, in depth. */
int axes_track(const stack_axes *axes, int page);

typedef struct {
    mrf_sample_type old_type, type;
    bool has_new_channels;
    bool strips; /* nothing but the axes is wanted */
    picture_excerpt excerpt;
} axes_change;

/* Gives `to` the descriptions that `from` has, made true of the changed page; none that cannot be. */
bool axes_carry(const tag_set *from, const axes_change *change, tag_set *to, mrf_error *error);

/* Makes the descriptions true of an excerpt, and removes those that cannot be. */
bool axes_cut(tag_set *tags, const picture_excerpt *excerpt, mrf_error *error);

/* ImageJ states the units of all pages in the first one's description. */
bool axes_inherit_calibration(const tag_set *first, tag_set *later, mrf_error *error);

#endif
