/* How a training has gone so far. */
#ifndef SERVER_TRAINING_HISTORY_H
#define SERVER_TRAINING_HISTORY_H

#include <jansson.h>

#define HISTORY_POINTS 128

/* Plain data, which a checkpoint holds as it is. */
typedef struct {
    double seconds;
    double psnr_noisy, psnr_before, psnr; /* on the held-out pictures */
    double loss_sums[HISTORY_POINTS];
    int steps, steps_per_point; /* points merge in pairs when they run out */
} training_history;

void history_add_step(training_history *history, double loss);

/* "step", "seconds", "loss", "loss_curve" as [step, loss] pairs, and the three PSNRs. NULL without memory. */
json_t *history_to_json(const training_history *history);

#endif
