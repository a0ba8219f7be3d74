/* snugnet.demosaic in C. Link with: libsnugnet.a -lpthread -ldl -lm */
#ifndef SNUGNET_H
#define SNUGNET_H

#include <float.h>
#include <math.h>
#include <pthread.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum { SNUGNET_UINT8, SNUGNET_UINT16, SNUGNET_FLOAT32 } snugnet_type;
typedef enum { SNUGNET_RGGB, SNUGNET_GRBG, SNUGNET_GBRG, SNUGNET_BGGR } snugnet_pattern;
typedef enum { SNUGNET_BY_TYPE, SNUGNET_GAMMA, SNUGNET_LINEAR } snugnet_encoding;
enum { SNUGNET_OK, SNUGNET_BAD_ARGUMENT, SNUGNET_NOT_FINITE, SNUGNET_OUT_OF_MEMORY };

/* Zero is the default for every field after `height`. */
typedef struct {
    const void *samples;
    snugnet_type type;
    snugnet_pattern pattern;   /* the top-left 2 x 2 cell, row by row */
    int width, height;         /* at least 2 x 2, and at most 600 megapixels */
    int stride;                /* samples from one row to the next; by default the width */
    snugnet_encoding encoding; /* by default uint8 is gamma-encoded, and the rest linear */
    double black, white;       /* by default white is estimated */
    double gains[3];           /* the white balance, R, G, B; by default estimated for linear data */
    int threads;               /* by default one for each core that the process may use */
} snugnet_mosaic;

/* Fills `rgb` with height x width x 3 values, in the mosaic's type and units. Returns SNUGNET_OK or
   why not. Several threads may call it at once. */
static inline int snugnet_demosaic(const snugnet_mosaic *mosaic, void *rgb);

/* The rest is private. */

typedef struct { /* `Arguments` in snugnet/bayer/kernel/interface.py */
    const void *weights, *factors, *mosaic;
    void *rgb;
    int64_t mosaic_stride, rgb_stride, width, height, phase_x, phase_y, left, top, right, bottom;
    float black, scales[3], ceiling, reach;
} snugnet_arguments_;

typedef void snugnet_kernel_(const snugnet_arguments_ *, void *workspace);
snugnet_kernel_ snugnet_uint8_gamma, snugnet_uint8_linear, snugnet_uint16_gamma, snugnet_uint16_linear,
    snugnet_float32_gamma, snugnet_float32_linear;
extern const char snugnet_weights[], snugnet_factors[];
extern const int64_t snugnet_workspace_bytes;

/* Levels. This follows snugnet/bayer/levels.py, which gives the reasons. */

/* Whether it is within 1e30 of zero. It compares bits, since -ffast-math assumes that nothing is NaN. */
static inline int snugnet_is_usable_(double value) {
    double limit = 1e30f;
    uint64_t bits, limit_bits;
    memcpy(&bits, &value, sizeof bits), memcpy(&limit_bits, &limit, sizeof bits);
    return bits << 1 <= limit_bits << 1;
}

static inline double snugnet_sample_(const snugnet_mosaic *m, int x, int y) {
    size_t at = (size_t)y * m->stride + x;
    if (m->type == SNUGNET_FLOAT32) return ((const float *)m->samples)[at];
    return m->type == SNUGNET_UINT16 ? ((const uint16_t *)m->samples)[at] : ((const uint8_t *)m->samples)[at];
}

typedef struct {
    int next;
    double samples[4], lowest, highest; /* R, G, G and B, less black */
} snugnet_cell_;

/* Moves on to the next of an even sample of the cells. Returns 0 after the last, and then starts again. */
static inline int snugnet_survey_(const snugnet_mosaic *m, snugnet_cell_ *cell) {
    int stride = (int)fmax(sqrt((double)m->width * m->height / 4 / 4096), 1);
    int across = (m->width / 2 + stride - 1) / stride;
    int x = cell->next % across * stride * 2, y = cell->next / across * stride * 2;
    if (y + 1 >= m->height) return cell->next = 0;
    cell->lowest = DBL_MAX, cell->highest = -DBL_MAX;
    for (int i = 0; i < 4; i++) {
        double sample = cell->samples[i ^ (int)m->pattern] = snugnet_sample_(m, x + i % 2, y + i / 2) - m->black;
        cell->lowest = sample < cell->lowest ? sample : cell->lowest;
        cell->highest = sample > cell->highest ? sample : cell->highest;
    }
    return ++cell->next;
}

static inline void snugnet_estimate_gains_(const snugnet_mosaic *m, double span, double *gains) {
    const double clipped_share = 0.98, noise_floor = 10, least_detail = 1e-4, largest_gain = 4, prior_cells = 2;
    const int grey_rounds = 2, gain_steps = 16;
    snugnet_cell_ cell = {0, {0, 0, 0, 0}, 0, 0};
    double peak = -DBL_MAX, depth = 0, count = 0, trust = 0;
    while (snugnet_survey_(m, &cell)) {
        peak = fmax(peak, cell.highest), count += 4;
        for (int i = 0; i < 4; i++) depth += cell.samples[i] < 0 ? fmin(-cell.samples[i], span) : 0;
    }
    double clipped = clipped_share * fmin(span, peak), noise = noise_floor * depth / count;
    for (int pass = 0; pass <= grey_rounds; pass++) {
        double sums[3] = {0, 0, 0}, squares = 0;
        while (snugnet_survey_(m, &cell)) {
            if (!(cell.lowest > noise && cell.highest < clipped)) continue;
            double colours[3] = {cell.samples[0], (cell.samples[1] + cell.samples[2]) / 2, cell.samples[3]};
            double detail = fmin(fmax(fabs(cell.samples[1] - cell.samples[2]), least_detail * cell.lowest), cell.lowest);
            double red = colours[0] * gains[0], green = colours[1], blue = colours[2] * gains[2];
            double greyness = pass ? fmin(fmin(red, green), blue) / fmax(fmax(red, green), blue) : 1;
            for (int i = 0; i < 3; i++) greyness *= greyness;
            double weight = detail * greyness;
            for (int c = 0; c < 3; c++) sums[c] += weight * colours[c];
            squares += (weight * green) * (weight * green);
        }
        int is_lit = sums[0] > 0 && sums[1] > 0 && sums[2] > 0;
        for (int c = 0; c < 3; c++)
            gains[c] = is_lit ? fmin(fmax(sums[1] / sums[c], 1 / largest_gain), largest_gain) : 1;
        double evidence = sums[1] * sums[1];
        trust = evidence > 0 ? evidence / (evidence + prior_cells * squares) : 0;
    }
    for (int c = 0; c < 3; c++) gains[c] = exp2(nearbyint(trust * log2(gains[c]) * gain_steps) / gain_steps);
}

static inline double snugnet_float_span_(const snugnet_mosaic *m, double reach) {
    /* A histogram of the cells' exponents, wider than those of a float. */
    enum { MIDDLE = 160, TOP = 2 * MIDDLE, OUTLIER_STOPS = 5 };
    snugnet_cell_ cell = {0, {0, 0, 0, 0}, 0, 0};
    int counts[TOP + OUTLIER_STOPS + 1] = {0}, total = 0, stop = TOP;
    while (snugnet_survey_(m, &cell)) {
        double peak = fmax(cell.highest, -cell.lowest);
        if (peak > 0) counts[(int)fmin(fmax(ceil(log2(peak)) + (int)MIDDLE, 0), (int)TOP)]++, total++;
    }
    if (!total) return reach > 0 ? exp2(ceil(log2(reach))) : 0;
    for (int brighter = counts[stop]; brighter <= total / 4;) brighter += counts[--stop];
    for (stop += OUTLIER_STOPS; !counts[stop];) stop--;
    return exp2(stop - MIDDLE);
}

static inline int snugnet_levels_(const snugnet_mosaic *m, snugnet_arguments_ *arguments) {
    int is_float = m->type == SNUGNET_FLOAT32;
    double top = m->type == SNUGNET_UINT8 ? 255 : 65535, lowest = 0, highest = top, white = m->white;
    if (!snugnet_is_usable_(m->black) || !snugnet_is_usable_(white) || (white != 0 && white <= m->black))
        return SNUGNET_BAD_ARGUMENT;
    if (is_float || (m->type == SNUGNET_UINT16 && white == 0)) {
        lowest = is_float ? DBL_MAX : 0, highest = -DBL_MAX;
        for (int y = 0; y < m->height; y++)
            for (int x = 0; x < m->width; x++) {
                double sample = snugnet_sample_(m, x, y);
                if (!snugnet_is_usable_(sample)) return SNUGNET_NOT_FINITE;
                lowest = sample < lowest ? sample : lowest;
                highest = sample > highest ? sample : highest;
            }
    }
    double reach = fmax(highest - m->black, m->black - lowest);
    if (!is_float && white == 0) white = exp2(ceil(log2(fmax(fmax(highest, m->black + 1), 1) + 1))) - 1;
    double span = is_float && white == 0 ? snugnet_float_span_(m, reach) : white - m->black;
    double gains[3] = {m->gains[0], m->gains[1], m->gains[2]};
    if (gains[0] == 0 && gains[1] == 0 && gains[2] == 0) {
        gains[0] = gains[1] = gains[2] = 1;
        if (m->encoding == SNUGNET_LINEAR) snugnet_estimate_gains_(m, span, gains);
    }
    double largest = fmax(fmax(gains[0], gains[1]), gains[2]);
    for (int c = 0; c < 3; c++) {
        if (!(snugnet_is_usable_(gains[c]) && gains[c] > 0 && gains[c] / largest >= 1e-3)) return SNUGNET_BAD_ARGUMENT;
        arguments->scales[c] = (float)(gains[c] / largest / fmax(span, 1e-30));
    }
    arguments->black = (float)m->black;
    arguments->ceiling = (float)fmin(fmax(white, 0), top);
    arguments->reach = (float)reach;
    return SNUGNET_OK;
}

/* Threads. This follows snugnet/machine.py. */

/* Under a name of its own, since <sched.h> declares it only with _GNU_SOURCE. */
int snugnet_affinity_(int process, size_t size, unsigned char *mask) __asm__("sched_getaffinity");

/* Reads up to two numbers from a file of a control group, and returns how many. */
static inline int snugnet_numbers_(const char *group, const char *name, double *numbers) {
    char path[1200];
    snprintf(path, sizeof path, "/sys/fs/cgroup%s/%s", group, name);
    FILE *file = fopen(path, "r");
    int count = file ? fscanf(file, "%lf %lf", numbers, numbers + 1) : 0;
    if (file) fclose(file);
    return count;
}

static inline int snugnet_cores_(void) {
    unsigned char mask[1024] = {0};
    char line[1100], group[1024] = "";
    double cores = 0, quota[3];
    if (snugnet_affinity_(0, sizeof mask, mask)) return 1;
    for (size_t i = 0; i < sizeof mask; i++)
        for (unsigned bits = mask[i]; bits; bits >>= 1) cores += bits & 1;
    FILE *groups = fopen("/proc/self/cgroup", "r");
    while (groups && fgets(line, sizeof line, groups) && sscanf(line, "0::%1023[^\n]", group) != 1) {}
    if (groups) fclose(groups);
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        *end = 0;
        if (snugnet_numbers_(group, "cpu.max", quota) == 2) cores = fmin(cores, ceil(quota[0] / quota[1]));
    }
    if (snugnet_numbers_("/cpu", "cpu.cfs_quota_us", quota) == 1 && quota[0] > 0 &&
        snugnet_numbers_("/cpu", "cpu.cfs_period_us", quota + 1) == 1)
        cores = fmin(cores, ceil(quota[0] / quota[1]));
    return (int)fmax(cores, 1);
}

typedef struct {
    snugnet_kernel_ *kernel;
    snugnet_arguments_ arguments;
    void *workspace;
    pthread_t thread;
    int has_thread;
} snugnet_band_;

static inline void *snugnet_fill_(void *which) {
    snugnet_band_ *band = (snugnet_band_ *)which;
    band->kernel(&band->arguments, band->workspace);
    return NULL;
}

static inline int snugnet_demosaic(const snugnet_mosaic *mosaic, void *rgb) {
    static snugnet_kernel_ *const kernels[] = {snugnet_uint8_gamma,   snugnet_uint8_linear,
                                               snugnet_uint16_gamma,  snugnet_uint16_linear,
                                               snugnet_float32_gamma, snugnet_float32_linear};
    const int sample_bytes[] = {1, 2, 4}, least_band_rows = 16;
    const double most_pixels = 6e8;
    if (!mosaic || !mosaic->samples || !rgb) return SNUGNET_BAD_ARGUMENT;
    snugnet_mosaic m = *mosaic;
    if (m.stride == 0) m.stride = m.width;
    if (m.width < 2 || m.height < 2 || m.stride < m.width || (double)m.stride * m.height > most_pixels ||
        (unsigned)m.type > 2 || (unsigned)m.pattern > 3 || (unsigned)m.encoding > 2 || m.threads < 0)
        return SNUGNET_BAD_ARGUMENT;
    if (m.encoding == SNUGNET_BY_TYPE) m.encoding = m.type == SNUGNET_UINT8 ? SNUGNET_GAMMA : SNUGNET_LINEAR;

    snugnet_arguments_ whole;
    memset(&whole, 0, sizeof whole);
    int status = snugnet_levels_(&m, &whole);
    if (status) return status;
    whole.weights = snugnet_weights, whole.factors = snugnet_factors, whole.mosaic = m.samples;
    whole.mosaic_stride = m.stride, whole.rgb_stride = 3 * (int64_t)m.width;
    whole.width = whole.right = m.width, whole.height = m.height;
    whole.phase_x = m.pattern % 2, whole.phase_y = m.pattern / 2;

    int count = m.threads ? m.threads : snugnet_cores_();
    if (count > m.height / least_band_rows) count = m.height / least_band_rows + 1;
    /* One allocation holds the bands, and then their workspaces, aligned to a cache line. */
    size_t each = (size_t)snugnet_workspace_bytes;
    snugnet_band_ *bands = (snugnet_band_ *)malloc(count * (sizeof *bands + each) + 64);
    if (!bands) return SNUGNET_OUT_OF_MEMORY;
    char *workspaces = (char *)(bands + count);
    workspaces += -(uintptr_t)workspaces % 64;
    for (int i = 0; i < count; i++) {
        snugnet_band_ *band = bands + i;
        band->kernel = kernels[2 * m.type + (m.encoding == SNUGNET_LINEAR)];
        band->arguments = whole;
        band->arguments.top = whole.height * i / count, band->arguments.bottom = whole.height * (i + 1) / count;
        band->arguments.rgb = (char *)rgb + band->arguments.top * whole.rgb_stride * sample_bytes[m.type];
        band->workspace = memset(workspaces + i * each, 0, each);
        /* The caller fills the last band, and any that cannot have a thread. */
        band->has_thread = i + 1 < count && !pthread_create(&band->thread, NULL, snugnet_fill_, band);
        if (!band->has_thread) snugnet_fill_(band);
    }
    for (int i = 0; i < count; i++)
        if (bands[i].has_thread) pthread_join(bands[i].thread, NULL);
    free(bands);
    return SNUGNET_OK;
}

#ifdef __cplusplus
}
#endif
#endif
