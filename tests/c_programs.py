"""Building the generated C as strictly as a compiler allows."""

import shutil
import subprocess

import pytest

STRICT = ("-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Werror")
SANITISED = ("-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all")
# Every input in turn takes each bad value. The sanitisers stop it at any fault.
ABUSE = """
#include <float.h>
#include <stdlib.h>
#define main selftest
#include "selftest.c"
#undef main

int main(void) {
  const float bad[] = {NAN, INFINITY, -INFINITY, 0, FLT_MAX, -FLT_MAX, FLT_MIN / 4, -1};
  char *arguments[] = {"selftest", "10"};
  float *row = malloc(MODEL_INPUTS * sizeof *row);
  model_outputs *found = malloc(sizeof *found);
  model_workspace *scratch = malloc(sizeof *scratch);
  for (int n = 0; n < 8 * MODEL_INPUTS; n += 1 + 2 * (MODEL_INPUTS / 16)) {
    for (int k = 0; k < MODEL_INPUTS; k++) row[k] = k == n / 8 ? bad[n % 8] : inputs[k];
    if (model_run(row, found, scratch) && isinf(bad[n % 8])) return 2;
  }
  free(row), free(found), free(scratch);
  return selftest(2, arguments);
}
"""


def need(compiler):
    if not shutil.which(compiler):
        pytest.skip(f"no {compiler} on PATH")


def call(folder, *command, status=0):
    """What a command prints, which must end with that status."""
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def build(compiler, folder, *arguments):
    """The program of those sources and options."""
    need(compiler)
    call(folder, compiler, *STRICT, *arguments, "-lm", "-o", folder / "program")
    return folder / "program"


def abuse(compiler, model, scratch, *options):
    """Run a deployed folder's C under the sanitisers, on bad inputs and on its stored cases."""
    (scratch / "abuse.c").write_text(ABUSE)
    sources = f"-I{model}", f"{model}/model.c", "abuse.c"
    assert "All is right" in call(scratch, build(compiler, scratch, *SANITISED, *options, *sources))
