#include "groups/additive.h"

#include "base/linalg.h"
#include "base/matrix.h"
#include "base/progress.h"
#include "base/workspace.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

/* A term has a ridge penalty on the mean square of each curve, and one on its second differences. Each is 4 to a whole
 * power, which is as finely as a likelihood can tell. The limits keep the systems solvable in doubles. */
enum { RIDGE, BEND, PENALTIES };
static const int first_power[PENALTIES] = {1, 6}, least_power[PENALTIES] = {-8, -6}, most_power[PENALTIES] = {10, 13};
enum { WIDEST_POWERS = 18, MOST_SWEEPS = 30 };

typedef struct {
  mf_term term;
  double *diagonal, *beside; /* of the weighted Gram matrix */
  int powers[PENALTIES];
  bool active;
} fitted_term;

typedef struct {
  size_t rows;
  const double *weights;
  double *residuals, *shares, noise;
  double *sums, *solution, *factor;
} backfit;

/* A row's place in a term's basis: its first coefficient, and the multipliers of that and the next. */
typedef struct {
  size_t at;
  double first, second;
} basis;

static inline basis basis_of(const mf_term *term, size_t row) {
  const size_t start = (size_t)(term->index[row] - 1) * term->knots;
  if (!term->positions) return (basis){start, 1, 0};
  const double position = term->positions[row], by = term->by ? term->by[row] : 1, last = (double)(term->knots - 2);
  const size_t knot = position > 0 ? (size_t)(position < last ? position : last) : 0;
  const double along = position - (double)knot;
  return (basis){start + knot, by * (1 - along), by * along};
}

static fitted_term start_term(mf_term term, const backfit *fit) {
  const size_t size = term.levels * term.knots;
  fitted_term started = {.term = term, .diagonal = MF_ZEROS(double, size + 1), .beside = MF_ZEROS(double, size)};
  for (size_t i = 0; i < fit->rows; i++) {
    const basis b = basis_of(&term, i);
    started.diagonal[b.at] += fit->weights[i] * b.first * b.first;
    if (!term.positions) continue;
    started.diagonal[b.at + 1] += fit->weights[i] * b.second * b.second;
    started.beside[b.at] += fit->weights[i] * b.first * b.second;
  }
  return started;
}

/* L D L' of one level's system, which has two bands beside the diagonal; without `gram`, of its penalty alone. For each
 * knot `factor` gets D and the two entries of L to its left. Returns the log determinant. */
static double factorise(double *factor, size_t knots, const fitted_term *gram, size_t start, const int *powers) {
  const double ridge = ldexp(1, 2 * powers[RIDGE]) / (double)knots, bend = ldexp(1, 2 * powers[BEND]);
  double product = 1, total = 0;
  for (size_t k = 0; k < knots; k++) {
    /* Whether the second differences centred after, on and before this knot exist. */
    const double after = k + 2 < knots, on = k >= 1 && k + 1 < knots, before = k >= 2;
    double *row = factor + 3 * k;
    row[0] = ridge + bend * (after + 4 * on + before) + (gram ? gram->diagonal[start + k] : 0);
    row[1] = row[2] = 0;
    if (k >= 2) row[2] = bend / row[-6], row[0] -= row[2] * bend;
    if (k >= 1) {
      const double entry = (gram ? gram->beside[start + k - 1] : 0) - bend * (2 * on + 2 * before + before * row[-2]);
      row[1] = entry / row[-3], row[0] -= row[1] * entry;
    }
    product *= row[0];
    if (k % 8 == 7) total += log(product), product = 1; /* eight pivots cannot overflow */
  }
  return total + log(product);
}

/* Leaves the penalised coefficients in `solution`, and returns the log Bayes factor of the term against none. */
static double solve_term(backfit *fit, const fitted_term *t, const int *powers) {
  const size_t knots = t->term.knots;
  double explained = 0, occam = -(double)t->term.levels * factorise(fit->factor, knots, NULL, 0, powers);
  const double *factor = fit->factor;
  for (size_t start = 0; start < t->term.levels * knots; start += knots) {
    occam += factorise(fit->factor, knots, t, start, powers);
    double *x = fit->solution + start;
    for (size_t k = 0; k < knots; k++) {
      x[k] = fit->sums[start + k] - (k >= 1 ? factor[3 * k + 1] * x[k - 1] : 0) -
             (k >= 2 ? factor[3 * k + 2] * x[k - 2] : 0);
    }
    for (size_t k = knots; k-- > 0;) {
      x[k] = x[k] / factor[3 * k] - (k + 1 < knots ? factor[3 * k + 4] * x[k + 1] : 0) -
             (k + 2 < knots ? factor[3 * k + 8] * x[k + 2] : 0);
    }
    explained += mf_dot(knots, x, fit->sums + start);
  }
  return (explained / fit->noise - occam) / 2;
}

/* Steps one penalty in one direction for as long as that helps, and says whether it did. */
static bool climb(backfit *fit, fitted_term *t, int penalty, int step, double *best) {
  for (bool moved = false;; moved = true) {
    int powers[PENALTIES] = {t->powers[RIDGE], t->powers[BEND]};
    powers[penalty] += step;
    const bool allowed = powers[penalty] >= least_power[penalty] && powers[penalty] <= most_power[penalty] &&
                         (t->term.knots < 3 || powers[BEND] - powers[RIDGE] <= WIDEST_POWERS);
    const double evidence = allowed ? solve_term(fit, t, powers) : NAN;
    if (!(evidence > *best + 0.01)) return moved;
    *best = evidence, t->powers[penalty] = powers[penalty];
  }
}

static double choose_penalties(backfit *fit, fitted_term *t) {
  if (!t->active) memcpy(t->powers, first_power, sizeof first_power);
  double best = solve_term(fit, t, t->powers);
  const int last = t->term.knots < 3 ? RIDGE : BEND;
  for (bool moved = true; moved;) {
    moved = false;
    for (int penalty = last; penalty >= RIDGE; penalty--) {
      if (climb(fit, t, penalty, -1, &best) || climb(fit, t, penalty, 1, &best)) moved = last == BEND;
    }
  }
  return solve_term(fit, t, t->powers);
}

/* The weighted sums of what the other terms leave, along each of this one's basis functions. */
static void sum_partial_residuals(backfit *fit, const fitted_term *t) {
  const size_t size = t->term.levels * t->term.knots;
  const double *old = t->term.coefficients;
  for (size_t k = 0; k < size; k++) {
    fit->sums[k] = t->diagonal[k] * old[k] + (k > 0 ? t->beside[k - 1] * old[k - 1] : 0) +
                   (k + 1 < size ? t->beside[k] * old[k + 1] : 0);
  }
  for (size_t i = 0; i < fit->rows; i++) {
    const basis b = basis_of(&t->term, i);
    const double weighted = fit->weights[i] * fit->residuals[i];
    fit->sums[b.at] += weighted * b.first;
    if (t->term.positions) fit->sums[b.at + 1] += weighted * b.second;
  }
}

/* Refits one term, and returns the weighted sum of squares by which the fit moved. */
static double update_term(backfit *fit, fitted_term *t) {
  const double needed = 2; /* a Bayes factor of 7, which chance gives about one term in a hundred */
  const size_t size = t->term.levels * t->term.knots;
  sum_partial_residuals(fit, t);
  const bool was_active = t->active;
  t->active = choose_penalties(fit, t) > needed;
  if (!t->active && !was_active) return 0;
  double *change = fit->solution, moved = 0;
  for (size_t k = 0; k < size; k++) {
    const double coefficient = t->active ? fit->solution[k] : 0;
    change[k] = coefficient - t->term.coefficients[k];
    t->term.coefficients[k] = coefficient;
  }
  for (size_t i = 0; i < fit->rows; i++) {
    const basis b = basis_of(&t->term, i);
    const double shift = b.first * change[b.at] + (t->term.positions ? b.second * change[b.at + 1] : 0);
    fit->residuals[i] -= shift;
    moved += fit->weights[i] * shift * shift;
  }
  return moved;
}

/* Each random effect takes its leverage from the share of noise left in a row. A curve has few degrees of freedom for
 * its rows, and is not counted. */
static void estimate_noise(backfit *fit, const fitted_term *terms, size_t count) {
  for (size_t i = 0; i < fit->rows; i++) fit->shares[i] = 1;
  for (const fitted_term *t = terms; t < terms + count; t++) {
    if (!t->active || t->term.positions) continue;
    const double ridge = ldexp(1, 2 * t->powers[RIDGE]);
    for (size_t i = 0; i < fit->rows; i++) {
      fit->shares[i] *= 1 - fit->weights[i] / (t->diagonal[t->term.index[i] - 1] + ridge);
    }
  }
  double squares = 0, freedom = 0;
  for (size_t i = 0; i < fit->rows; i++) {
    squares += fit->weights[i] * fit->residuals[i] * fit->residuals[i];
    freedom += fit->shares[i];
  }
  fit->noise = squares / freedom;
}

/* Sweeps until the fit moves by less than one coefficient's worth of noise. Terms that are out get a hearing only in
 * the first sweeps, by when the noise is known. */
static void sweep_terms(backfit *fit, fitted_term *terms, size_t count) {
  enum { OPEN_SWEEPS = 3 };
  for (int sweep = 0; sweep < MOST_SWEEPS && fit->noise > 0; sweep++) {
    double moved = 0;
    for (fitted_term *t = terms; t < terms + count; t++) {
      if (t->active || sweep < OPEN_SWEEPS) moved += update_term(fit, t);
    }
    mf_poll_interrupt();
    estimate_noise(fit, terms, count);
    if (moved < fit->noise) break;
  }
}

void mf_fit_additive(mf_additive model, const double *weights, double *residuals, double *shares) {
  const void *mark = mf_mark();
  backfit fit = {.rows = model.rows, .weights = weights, .residuals = residuals, .shares = shares};
  fitted_term *terms = MF_NEW(fitted_term, model.count);
  size_t size = 1;
  for (size_t t = 0; t < model.count; t++) {
    terms[t] = start_term(model.terms[t], &fit);
    size = mf_max_size(size, model.terms[t].levels * model.terms[t].knots);
    memset(model.terms[t].coefficients, 0, model.terms[t].levels * model.terms[t].knots * sizeof(double));
  }
  fit.sums = MF_NEW(double, size), fit.solution = MF_NEW(double, size), fit.factor = MF_NEW(double, 3 * size);
  estimate_noise(&fit, terms, 0);
  sweep_terms(&fit, terms, model.mains);
  if (model.mains < model.count) sweep_terms(&fit, terms, model.count);
  mf_release(mark);
}
