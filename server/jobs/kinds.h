/* The kinds of job that the daemon runs. */
#ifndef SERVER_JOBS_KINDS_H
#define SERVER_JOBS_KINDS_H

#include "server/jobs/job.h"

/* Their parameters are those of restore_parameter_table. */
extern const job_kind denoise_job, inpaint_job;

/* The inputs of those two. The image's info is {"memory_bytes", "core_seconds"}, from restore_plan. */
#define JOB_IMAGE_INPUT "image"
#define JOB_MASK_INPUT "mask"

/* Their parameters are the request's JSON. */
extern const job_kind training_job, evaluation_job;

#endif
