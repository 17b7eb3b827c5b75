/* A 10 kHz loop on the example machine. It reconstructs each slice of a discharge from its sensors,
 * and holds the last good values while the flag is down.
 *
 *     psiforge run --preset machine --out machine    # which names the folder DIR that has model.c
 *     python examples/discharge.py discharge.csv
 *     cc -O3 -march=native -I DIR DIR/model.c examples/control_loop.c -lm -o loop
 *     ./loop discharge.csv > shape.csv
 *
 * The model needs --outputs boundary,x_points,q95,li3,beta_p, which is what the preset gives it.
 */
#define _POSIX_C_SOURCE 199309L
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define PSIFORGE_SHORT_NAMES
#include "model.h"

#define PERIOD 100e-6 /* [s] */
#define MOST_SLICES 20000

typedef struct {
  float R_outer, R_x, Z_x, q95, li3, beta_p;
} shape;

static float times[MOST_SLICES], signals[MOST_SLICES][MODEL_INPUTS];
static shape shapes[MOST_SLICES];
static int flags[MOST_SLICES];
static model_workspace work;
static model_outputs out;

/* A header, and then rows of the time and the model's inputs. Returns their count, or 0. */
static int read_discharge(FILE *file) {
  int count = 0;
  if (fscanf(file, "%*[^\n]") == EOF) return 0;
  for (; count < MOST_SLICES && fscanf(file, "%f", &times[count]) == 1; count++)
    for (int k = 0; k < MODEL_INPUTS; k++)
      if (fscanf(file, ",%f", &signals[count][k]) != 1) return 0;
  return feof(file) ? count : 0;
}

static shape shape_of(const model_outputs *found) {
  shape now = {0, found->x_points[0][0], found->x_points[0][1], found->q95, found->li3, found->beta_p};
  for (size_t k = 0; k < sizeof found->boundary / sizeof found->boundary[0]; k++)
    now.R_outer = fmaxf(now.R_outer, found->boundary[k][0]);
  return now;
}

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

int main(int argc, char **argv) {
  FILE *file = argc == 2 ? fopen(argv[1], "r") : NULL;
  const int count = file ? read_discharge(file) : 0;
  if (file) fclose(file);
  if (!count) {
    fprintf(stderr, "Give a file from discharge.py: up to %d rows of the time and %d inputs.\n",
            MOST_SLICES, MODEL_INPUTS);
    return EXIT_FAILURE;
  }

  shape last_good = {NAN, NAN, NAN, NAN, NAN, NAN};
  int held = 0, overran = 0;
  model_run(signals[0], &out, &work); /* brings the weights into the cache */
  for (int n = 0; n < count; n++) {
    const double deadline = seconds() + PERIOD;
    flags[n] = model_run(signals[n], &out, &work);
    if (flags[n]) last_good = shape_of(&out);
    shapes[n] = last_good; /* a controller would act on this */
    held += !flags[n];
    overran += seconds() > deadline;
    while (seconds() < deadline) continue;
  }

  puts("time,flag,R_outer,R_x,Z_x,q95,li3,beta_p");
  for (int n = 0; n < count; n++) {
    const shape s = shapes[n];
    printf("%.4f,%d,%g,%g,%g,%g,%g,%g\n", times[n], flags[n], s.R_outer, s.R_x, s.Z_x, s.q95, s.li3,
           s.beta_p);
  }
  fprintf(stderr, "%d cycles, of which %d held the last good values and %d overran.\n", count, held,
          overran);
  return EXIT_SUCCESS;
}
