/* Calls snugnet_demosaic for c_programs.Driver. With no arguments, it prints the number of cores. */
#define _DEFAULT_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *failing;
#define malloc(size) (strcmp(failing, "malloc") ? malloc(size) : NULL)
#define pthread_create(...) (strcmp(failing, "threads") ? pthread_create(__VA_ARGS__) : 11)
#include "snugnet.h"

/* A buffer that ends at a page which cannot be touched, so that reading or writing past it crashes. */
static char *fenced(size_t size) {
    size_t page = sysconf(_SC_PAGESIZE), whole = (size + page - 1) / page * page;
    char *start = mmap(NULL, whole + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(start + page, whole, PROT_READ | PROT_WRITE);
    return start + page + whole - size;
}

int main(int argc, char **argv) {
    if (argc == 1) return printf("%d\n", snugnet_cores_()) < 0;
    snugnet_mosaic m = {.type = atoi(argv[2]), .pattern = atoi(argv[3]), .encoding = atoi(argv[4])};
    failing = argv[1];
    m.height = atoi(argv[5]), m.width = atoi(argv[6]), m.threads = atoi(argv[7]);
    m.black = atof(argv[8]), m.white = atof(argv[9]);
    for (int c = 0; c < 3; c++) m.gains[c] = atof(argv[10 + c]);
    size_t size = (size_t)m.width * m.height << m.type;
    char *samples = fenced(size), *rgb = fenced(3 * size);
    if (fread(samples, 1, size, stdin) != size) return 99;
    m.samples = samples;
    int status = snugnet_demosaic(&m, rgb);
    if (status == SNUGNET_OK) fwrite(rgb, 3, size, stdout);
    return status;
}
