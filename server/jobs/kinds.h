/* The kinds of job that the daemon runs. */
#ifndef SERVER_JOBS_KINDS_H
#define SERVER_JOBS_KINDS_H

#include "server/jobs/job.h"

/* Their parameters are those of restore_parameter_table. */
extern const job_kind denoise_job, merge_job, inpaint_job;

/* The inputs of those three. The first image's info is {"memory_bytes", "core_seconds"}, from restore_plan.
 */
#define JOB_MASK_INPUT "mask"

typedef struct {
    char text[24];
} job_input_name;

job_input_name job_image_input(int index);

/* Their parameters are the request's JSON. */
extern const job_kind training_job, evaluation_job;

#endif
