/* The measurement as /v1/noise gives it. docs/noise.md describes the fields. */
#ifndef SERVER_RESTORE_REPORT_H
#define SERVER_RESTORE_REPORT_H

#include "core/restore/analysis.h"

#include <jansson.h>

/* NULL without memory. */
json_t *noise_report(const mrf_analysis *analysis);

#endif
