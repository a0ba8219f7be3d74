/* Demosaics one frame of 16-bit RGGB samples.
     cc -O2 example.c libsnugnet.a -lpthread -ldl -lm -o example
     ./example 1920 1080 < mosaic.raw > rgb.raw */
#include <stdio.h>
#include <stdlib.h>

#include "snugnet.h"

int main(int argc, char **argv) {
    if (argc != 3) return fprintf(stderr, "usage: %s WIDTH HEIGHT < MOSAIC > RGB\n", argv[0]), 2;
    snugnet_mosaic mosaic = {.type = SNUGNET_UINT16, .pattern = SNUGNET_RGGB};
    mosaic.width = atoi(argv[1]);
    mosaic.height = atoi(argv[2]);
    size_t pixels = (size_t)mosaic.width * mosaic.height;
    uint16_t *samples = calloc(pixels, 2), *rgb = calloc(pixels, 6);
    if (!samples || !rgb || fread(samples, 2, pixels, stdin) != pixels)
        return fprintf(stderr, "cannot read a frame of that size\n"), 1;
    mosaic.samples = samples;
    int status = snugnet_demosaic(&mosaic, rgb);
    if (status != SNUGNET_OK) return fprintf(stderr, "snugnet_demosaic returned %d\n", status), 1;
    return fwrite(rgb, 6, pixels, stdout) != pixels;
}
