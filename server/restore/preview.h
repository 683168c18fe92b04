/* A page as a screen shows it: upright, in grey or RGB, and no larger than was asked. */
#ifndef SERVER_RESTORE_PREVIEW_H
#define SERVER_RESTORE_PREVIEW_H

#include "server/restore/plan.h"

/* Replaces the samples of a picture's one page, and sets its orientation to match. */
bool preview_draw(const request_plan *plan, picture *shown, const mrf_context *context, mrf_error *error);

#endif
