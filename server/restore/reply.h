/* Turns views and measurements into replies. */
#ifndef SERVER_RESTORE_REPLY_H
#define SERVER_RESTORE_REPLY_H

#include "server/restore/plan.h"

/* Both add a reply to `result`, whose sigma, method and convergence are set. */

/* The file takes the upload's metadata. A region or a preview changes the view's pages. */
bool reply_with_view(const request_plan *plan, const picture *upload, mrf_view *view,
                     const mrf_context *context, restore_result *result, mrf_error *error);

bool reply_with_measurement(const mrf_analysis *analysis, restore_result *result, mrf_error *error);

#endif
