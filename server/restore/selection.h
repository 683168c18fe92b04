/* The parameters that ask for less than the whole result: page, region, channel and max_side. */
#ifndef SERVER_RESTORE_SELECTION_H
#define SERVER_RESTORE_SELECTION_H

#include "server/restore/plan.h"

/* Whether the result is not the whole picture, so that no thumbnail or gain map fits it. */
bool selection_is_partial(const restore_parameters *given);

/* The checks that need no file. */
bool selection_check(const restore_parameters *given, mrf_error *error);

/* Checks them against the plan's header, and fills in its excerpt and what is to be solved. */
bool selection_plan(request_plan *plan, mrf_error *error);

/* The check that needs every page. */
bool selection_check_pages(const request_plan *plan, const picture *upload, mrf_error *error);

/* The page that the result starts with, without samples. */
mrf_image selection_first_page(const request_plan *plan);

#endif
