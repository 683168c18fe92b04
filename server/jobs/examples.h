/* The dataset that a job was given, decoded. */
#ifndef SERVER_JOBS_EXAMPLES_H
#define SERVER_JOBS_EXAMPLES_H

#include "server/jobs/job.h"
#include "server/training/folder.h"

/* Claims memory for the pictures and `other_bytes` first. Call image_folder_free afterwards, also on
 * failure. */
bool job_load_examples(running_job *job, size_t other_bytes, image_folder *examples, mrf_error *error);

#endif
