/* snugnet.demosaic in C. Link with: libsnugnet.a -lpthread -ldl -lm */
#ifndef SNUGNET_H
#define SNUGNET_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>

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
    int threads;               /* by default one for each core */
} snugnet_mosaic;

/* Fills `rgb` with height x width x 3 values, in the mosaic's type and units. Returns SNUGNET_OK or
   why not. Several threads may call it at once. */
static inline int snugnet_demosaic(const snugnet_mosaic *mosaic, void *rgb);

/* The rest is private. It follows snugnet/bayer/levels.py. */

typedef struct { /* halide_buffer_t */
    uint64_t device;
    const void *device_interface, *host;
    uint64_t flags;
    uint8_t code, bits;
    uint16_t lanes;
    int32_t dimensions;
    const int32_t *dim;
    void *padding;
} snugnet_buffer_;

typedef int snugnet_kernel_(const snugnet_buffer_ *, const snugnet_buffer_ *, const snugnet_buffer_ *);
snugnet_kernel_ snugnet_uint8_gamma, snugnet_uint8_linear, snugnet_uint16_gamma, snugnet_uint16_linear,
    snugnet_float32_gamma, snugnet_float32_linear;
int halide_do_par_for(void *, int (*)(void *, int, uint8_t *), int, int, uint8_t *);
int halide_host_cpu_count(void);

typedef struct {
    snugnet_mosaic mosaic;
    float levels[8];
    char *rgb;
} snugnet_job_;

static inline double snugnet_sample_(const snugnet_mosaic *m, int x, int y) {
    size_t at = (size_t)y * m->stride + x;
    if (m->type == SNUGNET_FLOAT32) return ((const float *)m->samples)[at];
    return m->type == SNUGNET_UINT16 ? ((const uint16_t *)m->samples)[at] : ((const uint8_t *)m->samples)[at];
}

static inline void snugnet_grey_world_(snugnet_mosaic *m) {
    int step = 2 * (int)fmax(sqrt((double)m->width * m->height / 4 / 32768), 1);
    double sums[3] = {0, 0, 0};
    for (int y = 0; y + 1 < m->height; y += step)
        for (int x = 0; x + 1 < m->width; x += step)
            for (int i = 0; i < 4; i++) {
                int site = i ^ (int)m->pattern;
                sums[(site + 1) / 2] += snugnet_sample_(m, x + i % 2, y + i / 2) - m->black;
            }
    sums[1] /= 2;
    if (sums[0] > 0 && sums[1] > 0 && sums[2] > 0)
        for (int c = 0; c < 3; c++) m->gains[c] = fmin(fmax(sums[1] / sums[c], 0.25), 4);
}

static inline int snugnet_levels_(snugnet_mosaic *m, float *levels) {
    int is_float = m->type == SNUGNET_FLOAT32;
    double top = m->type == SNUGNET_UINT8 ? 255 : 65535, lowest = 0, highest = top;
    if (is_float || (m->type == SNUGNET_UINT16 && m->white == 0)) {
        lowest = is_float ? INFINITY : 0, highest = -INFINITY;
        for (int y = 0; y < m->height; y++)
            for (int x = 0; x < m->width; x++) {
                double sample = snugnet_sample_(m, x, y);
                if (!(fabs(sample) <= 1e30)) return SNUGNET_NOT_FINITE;
                lowest = sample < lowest ? sample : lowest;
                highest = sample > highest ? sample : highest;
            }
    }
    if (m->white == 0)
        m->white = is_float ? m->black : exp2(ceil(log2(fmax(fmax(highest, m->black + 1), 1) + 1))) - 1;
    else if (!(m->white > m->black))
        return SNUGNET_BAD_ARGUMENT;
    double reach = fmax(highest - m->black, m->black - lowest), span = m->white - m->black;
    span = fmax(is_float && reach > span ? exp2(ceil(log2(reach))) : fmax(span, reach / 16384), 1e-30);
    if (m->gains[0] == 0 && m->gains[1] == 0 && m->gains[2] == 0) {
        m->gains[0] = m->gains[1] = m->gains[2] = 1;
        if (m->encoding == SNUGNET_LINEAR) snugnet_grey_world_(m);
    }
    double largest = fmax(fmax(m->gains[0], m->gains[1]), m->gains[2]);
    for (int c = 0; c < 3; c++) {
        if (!(m->gains[c] > 0 && m->gains[c] / largest >= 1e-3)) return SNUGNET_BAD_ARGUMENT;
        levels[1 + c] = (float)(m->gains[c] / largest / span);
        levels[4 + c] = (float)(span * largest / m->gains[c]);
    }
    levels[0] = (float)m->black;
    levels[7] = (float)fmin(fmax(m->white, 0), top);
    return SNUGNET_OK;
}

static inline int snugnet_band_(void *context, int band, uint8_t *closure) {
    static snugnet_kernel_ *const kernels[] = {snugnet_uint8_gamma,   snugnet_uint8_linear,
                                               snugnet_uint16_gamma,  snugnet_uint16_linear,
                                               snugnet_float32_gamma, snugnet_float32_linear};
    const snugnet_job_ *job = (const snugnet_job_ *)closure;
    const snugnet_mosaic *m = &job->mosaic;
    int x = m->pattern % 2, y = m->pattern / 2, row = 3 * m->width;
    int top = (int)((int64_t)m->height * band / m->threads), end = (int)((int64_t)m->height * (band + 1) / m->threads);
    uint8_t code = m->type == SNUGNET_FLOAT32 ? 2 : 1, bits = (uint8_t)(8 << m->type);
    const int32_t whole[] = {x, m->width, 1, 0, y, m->height, m->stride, 0}, table[] = {0, 8, 1, 0};
    const int32_t part[] = {3 * x, row, 1, 0, y + top, end - top, row, 0};
    const snugnet_buffer_ in = {0, NULL, m->samples, 0, code, bits, 1, 2, whole, NULL};
    const snugnet_buffer_ levels = {0, NULL, job->levels, 0, 2, 32, 1, 1, table, NULL};
    const snugnet_buffer_ out = {0, NULL, job->rgb + (size_t)top * row * (bits / 8), 0, code, bits, 1, 2, part, NULL};
    (void)context;
    return kernels[2 * m->type + (m->encoding == SNUGNET_LINEAR)](&in, &levels, &out);
}

static inline int snugnet_demosaic(const snugnet_mosaic *mosaic, void *rgb) {
    if (!mosaic || !mosaic->samples || !rgb) return SNUGNET_BAD_ARGUMENT;
    snugnet_job_ job = {*mosaic, {0}, (char *)rgb};
    snugnet_mosaic *m = &job.mosaic;
    if (m->stride == 0) m->stride = m->width;
    if (m->width < 2 || m->height < 2 || m->stride < m->width || (double)m->stride * m->height > 6e8 ||
        (unsigned)m->type > 2 || (unsigned)m->pattern > 3 || m->threads < 0)
        return SNUGNET_BAD_ARGUMENT;
    if (m->encoding == SNUGNET_BY_TYPE) m->encoding = m->type == SNUGNET_UINT8 ? SNUGNET_GAMMA : SNUGNET_LINEAR;
    int status = snugnet_levels_(m, job.levels);
    if (status) return status;
    if (m->threads == 0) m->threads = halide_host_cpu_count();
    if (m->threads > m->height / 16) m->threads = m->height / 16 + 1;
    status = m->threads == 1 ? snugnet_band_(NULL, 0, (uint8_t *)&job)
                             : halide_do_par_for(NULL, snugnet_band_, 0, m->threads, (uint8_t *)&job);
    return status ? SNUGNET_OUT_OF_MEMORY : SNUGNET_OK;
}

#ifdef __cplusplus
}
#endif
#endif
