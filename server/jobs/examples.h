/* The dataset that a job was given, decoded. */
#ifndef SERVER_JOBS_EXAMPLES_H
#define SERVER_JOBS_EXAMPLES_H

#include "server/datasets/reader.h"
#include "server/jobs/job.h"

/* Claims memory for the pictures and `other_bytes` first. Call dataset_images_free afterwards, also on
 * failure. */
bool job_load_examples(running_job *job, size_t other_bytes, dataset_images *examples, mrf_error *error);

#endif
