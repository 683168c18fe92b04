/* The frames that serve a picture: the pages of a stack, or in a merge the other files of a burst. */
#ifndef SERVER_RESTORE_BURST_H
#define SERVER_RESTORE_BURST_H

#include "server/restore/plan.h"

/* The checks of `frames` and `reference` that need no file. */
bool burst_check(const restore_request *request, mrf_error *error);

/* Once the request's own file is probed: chooses the page that a merge shows, and the size of the window. */
bool burst_choose_page(request_plan *plan, mrf_error *error);

/* Last of all: checks a burst's other files, and adds them to the header as further pages. */
bool burst_plan(request_plan *plan, mrf_error *error);

/* Makes the other files further pages of the decoded reference, the nearest first. */
bool burst_decode(const request_plan *plan, const mrf_context *context, picture *upload, mrf_error *error);

#endif
