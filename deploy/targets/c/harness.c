/* Lets building.py run and time a model's C. */
#define _POSIX_C_SOURCE 199309L
#define PSIFORGE_SHORT_NAMES
#include <time.h>

#include "model.h"

static model_workspace work;

void run_rows(long count, const float *rows, model_outputs *outputs, char *flags) {
  for (long n = 0; n < count; n++)
    flags[n] = (char)model_run(rows + n * MODEL_INPUTS, outputs + n, &work);
}

void time_calls(long count, const float *row, model_outputs *outputs, double *microseconds) {
  struct timespec before, after;
  clock_gettime(CLOCK_MONOTONIC, &after);
  for (long n = 0; n < count; n++) {
    before = after;
    model_run(row, outputs, &work);
    clock_gettime(CLOCK_MONOTONIC, &after);
    microseconds[n] = 1e6 * (after.tv_sec - before.tv_sec) + 1e-3 * (after.tv_nsec - before.tv_nsec);
  }
}
