#include "checks/energy.h"

#include "base/workspace.h"
#include "checks/pooled.h"

void mf_integrate_masses(mf_sample line, mf_matrix masses, double *integrals) {
  mf_weighted *sorted = MF_NEW(mf_weighted, line.rows);
  mf_sort_column(line, 0, sorted, MF_NEW(mf_weighted, line.rows));
  for (size_t j = 0; j < masses.cols; j++) {
    const double *mass = masses.values + j * masses.rows;
    double running = 0, plain = 0, squared = 0;
    for (size_t i = 1; i < line.rows; i++) {
      running += mass[(size_t)sorted[i - 1].weight];
      const double area = running * (sorted[i].value - sorted[i - 1].value);
      plain += area;
      squared += area * running;
    }
    integrals[2 * j] = plain;
    integrals[2 * j + 1] = squared;
  }
}
