/* The descriptions in which ImageJ, OME and tifffile say what a stack's pages are. */
#ifndef SERVER_IMAGE_TIFF_AXES_H
#define SERVER_IMAGE_TIFF_AXES_H

#include "server/image/excerpt.h"
#include "server/image/tags.h"

typedef enum { AXES_NONE, AXES_IMAGEJ, AXES_OME, AXES_TIFFFILE } axes_kind;

typedef struct {
    axes_kind kind;
    int channels, channel_stride; /* page p shows channel p / channel_stride % channels */
    bool hides_pages;             /* further pages may follow the first without a directory */
} stack_axes;

/* A size that a description states, within bounds that keep products of two from overflowing. */
int axes_bounded(long long size);

bool axes_read(const tag_set *tags, stack_axes *axes, mrf_error *error);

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
