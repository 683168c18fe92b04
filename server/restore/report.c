#include "server/restore/report.h"

/* JSON has no infinity. */
static json_t *number(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

/* Appends to an array, or releases it and gives NULL. */
static json_t *with(json_t *array, json_t *item) {
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

static json_t *numbers(const float *values, int count, double factor) {
    json_t *array = json_array();
    for (int i = 0; i < count; i++)
        array = with(array, number(values[i] * factor));
    return array;
}

static double sample_at(const mrf_part *part, double level) {
    return level / part->planes.scale.gain + part->planes.scale.offset;
}

static json_t *pages_of(const mrf_analysis *analysis, size_t series) {
    json_t *pages = json_array();
    for (size_t i = series; i < analysis->part_count; i++)
        if (analysis->parts[i].series == series)
            pages = with(pages, json_integer(analysis->parts[i].page));
    return pages;
}

static json_t *describe_series(const mrf_analysis *analysis, size_t series) {
    const mrf_part *part = &analysis->parts[series];
    const int *page_channels = analysis->input->page_channels;
    const mrf_noise *noise = &part->found.noise;
    json_t *channels = json_array(), *brightness = json_array(), *deviation = json_array();
    json_t *spectrum = json_array();
    for (int c = 0; c < noise->channels * part->copies; c++) {
        channels = with(channels, json_integer(part->planes.first_channel + c));
        deviation = with(deviation, numbers(noise->deviation[c / part->copies], MRF_NOISE_KNOTS,
                                            1 / part->planes.scale.gain));
    }
    for (int knot = 0; knot < MRF_NOISE_KNOTS; knot++)
        brightness = with(brightness, number(sample_at(part, 255.0 * knot / (MRF_NOISE_KNOTS - 1))));
    for (int axis = 0; axis < noise->channels; axis++)
        spectrum = with(spectrum, numbers(noise->spectrum[axis], MRF_NOISE_BANDS, 1));
    return json_pack("{so so si sb so sb sb so so so so so}", "pages", pages_of(analysis, series), "channels",
                     channels, "stack_channel", page_channels ? page_channels[part->page] : 0, "rgb",
                     part->planes.image->is_rgb, "sigma", number(mrf_part_sigma(part)), "white",
                     part->found.is_white, "uniform", part->found.is_uniform, "brightness", brightness,
                     "deviation", deviation, "spectrum", spectrum, "clipped_below",
                     number(sample_at(part, noise->clip_low)), "clipped_above",
                     number(sample_at(part, noise->clip_high)));
}

json_t *noise_report(const mrf_analysis *analysis) {
    json_t *parts = json_array();
    for (size_t i = 0; i < analysis->part_count; i++)
        if (analysis->parts[i].series == i)
            parts = with(parts, describe_series(analysis, i));
    return json_pack("{so so}", "sigma", number(mrf_analysis_sigma(analysis)), "parts", parts);
}
