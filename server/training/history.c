#include "server/training/history.h"

#include "core/base/numbers.h"

#include <math.h>

void history_add_step(training_history *history, double loss) {
    double *sums = history->loss_sums;
    history->steps_per_point = mrf_max(history->steps_per_point, 1);
    if (history->steps == history->steps_per_point * HISTORY_POINTS) {
        for (size_t i = 0; i < HISTORY_POINTS; i++)
            sums[i] = 2 * i < HISTORY_POINTS ? sums[2 * i] + sums[2 * i + 1] : 0;
        history->steps_per_point *= 2;
    }
    sums[history->steps++ / history->steps_per_point] += loss;
}

static double thousandths(double value) {
    return round(value * 1000) / 1000;
}

json_t *history_to_json(const training_history *history) {
    json_t *curve = json_array();
    double loss = 0;
    for (int first = 0; first < history->steps; first += history->steps_per_point) {
        const int end = mrf_min(first + history->steps_per_point, history->steps);
        loss = history->loss_sums[first / history->steps_per_point] / (end - first);
        if (json_array_append_new(curve, json_pack("[if]", end, loss))) {
            json_decref(curve);
            return NULL;
        }
    }
    return json_pack("{si sf sf so sf sf sf}", "step", history->steps, "seconds",
                     thousandths(history->seconds), "loss", loss, "loss_curve", curve, "psnr_noisy",
                     thousandths(history->psnr_noisy), "psnr_before", thousandths(history->psnr_before),
                     "psnr", thousandths(history->psnr));
}
