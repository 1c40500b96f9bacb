#include "transport/directions.h"

#include "base/linalg.h"
#include "base/random.h"
#include "base/workspace.h"
#include "search/pairs.h"

#include <math.h>
#include <string.h>

enum { GUESSES = 8, REVIEWED = 24 };

size_t mf_most_proposals(size_t cols) { return 2 * cols + MF_MOST_SEARCHES + GUESSES + REVIEWED + 1; }

/* The noise that a search can mistake for shape grows with the columns, so its window does. */
size_t mf_most_window_tiles(size_t cols) { return mf_max_size(32, 2 * cols); }

static double *blank(mf_pursuit *pursuit) {
  const size_t cols = pursuit->shape.cols;
  return memset(pursuit->proposals.directions + pursuit->proposals.count * cols, 0, cols * sizeof(double));
}

/* Keeps the direction written to blank(), if it has a length. */
static void keep(mf_pursuit *pursuit) {
  const size_t cols = pursuit->shape.cols;
  pursuit->proposals.count += mf_normalise(cols, pursuit->proposals.directions + pursuit->proposals.count * cols);
}

static void propose(mf_pursuit *pursuit, const double *direction) {
  memcpy(blank(pursuit), direction, pursuit->shape.cols * sizeof(double));
  keep(pursuit);
}

static void propose_columns(mf_pursuit *pursuit) {
  for (size_t j = 0; j < pursuit->frame.cols; j++) propose(pursuit, pursuit->frame.root + j * pursuit->frame.cols);
}

static void propose_random(mf_pursuit *pursuit) {
  double *direction = blank(pursuit);
  for (size_t j = 0; j < pursuit->shape.cols; j++) direction[j] = mf_normal();
  keep(pursuit);
}

/* A random mixture of the first `count` principal axes. */
static void propose_principal(mf_pursuit *pursuit, size_t count) {
  const size_t cols = pursuit->shape.cols;
  double *direction = blank(pursuit);
  for (size_t k = 0; k < count; k++)
    mf_add_multiple(cols, direction, mf_normal(), pursuit->shape.inverse_root + k * cols);
  keep(pursuit);
}

/* Shape tends to hide in a few dimensions, which the steps so far have begun to span. */
static void propose_mixture(mf_pursuit *pursuit) {
  const mf_result *result = &pursuit->result;
  double *direction = blank(pursuit);
  for (size_t parts = 2 + mf_random_index(2); parts > 0; parts--) {
    const double *earlier = mf_step_direction(result, mf_random_index(result->steps));
    mf_add_multiple(result->map.cols, direction, mf_normal(), earlier);
  }
  keep(pursuit);
}

static void propose_guess(mf_pursuit *pursuit, size_t turn) {
  const size_t cols = pursuit->shape.cols;
  if (turn % 2 == 1 && pursuit->result.steps >= 2 && cols > 3) {
    propose_mixture(pursuit);
  } else {
    /* Log-uniform from 2 to all: the long axes matter most, but not alone. */
    propose_principal(pursuit, mf_min_size(cols, (size_t)(2 * pow((double)cols, mf_uniform()))));
  }
}

/* The difference in third moments, and the extreme eigenvectors of the difference in fourth moments. */
static void propose_from_shape(mf_pursuit *pursuit) {
  const size_t cols = pursuit->shape.cols;
  const double spread = mf_dot(cols * cols, pursuit->shape.root, pursuit->shape.root);
  mf_moments *moments = pursuit->moments;
  for (int side = 0; side < MF_SIDES; side++) {
    const mf_window window = pursuit->slicer.windows[side];
    mf_measure_shape(moments + side, pursuit->slicer.clouds[side], pursuit->shape.mean, spread, window.first,
                     window.tiles, &pursuit->team);
  }
  mf_add_multiple(cols, moments[MF_SOURCE].mean, -1, moments[MF_TARGET].mean);
  mf_add_multiple(cols * cols, moments[MF_SOURCE].covariance, -1, moments[MF_TARGET].covariance);
  propose(pursuit, moments[MF_SOURCE].mean);
  const mf_eigen eigen = mf_eigen_of(cols, moments[MF_SOURCE].covariance);
  for (size_t low = 0, high = cols - 1; low + (cols - 1 - high) < 3;) {
    propose(pursuit, eigen.vectors + (-eigen.values[low] > eigen.values[high] ? low++ : high--) * cols);
  }
}

/* The diagonals of the planes in which two columns depend on each other most differently. */
static void propose_from_pairs(mf_pursuit *pursuit) {
  const mf_gaussian *frame = &pursuit->frame;
  const size_t cols = frame->cols;
  mf_pair pairs[MF_PAIR_KINDS];
  mf_find_pairs(pairs, &pursuit->slicer, frame);
  for (size_t kind = 0; kind < MF_PAIR_KINDS; kind++) {
    const size_t first = pairs[kind].first, second = pairs[kind].second;
    for (int sign = -1; sign <= 1; sign += 2) {
      double *direction = blank(pursuit);
      mf_add_multiple(cols, direction, 1 / frame->sd[first], frame->root + first * cols);
      mf_add_multiple(cols, direction, sign / frame->sd[second], frame->root + second * cols);
      keep(pursuit);
    }
  }
}

/* Each round looks at new rows. False when a cloud is too small to spare any, or to trust a search. */
static bool open_windows(mf_pursuit *pursuit) {
  bool open = !pursuit->shape.shrunk;
  for (int side = 0; side < MF_SIDES; side++) {
    const mf_cloud *cloud = pursuit->slicer.clouds[side];
    const size_t tiles = mf_min_size(mf_tile_count(cloud) / 2, mf_most_window_tiles(cloud->cols));
    pursuit->slicer.windows[side] = (mf_window){mf_random_index(mf_tile_count(cloud)), tiles};
    open &= cloud->size >= 2 * MF_TILE;
  }
  return open;
}

static void propose_review(mf_pursuit *pursuit) {
  const mf_result *result = &pursuit->result;
  propose_columns(pursuit);
  for (size_t step = 0; step < mf_min_size(result->steps, REVIEWED); step++)
    propose(pursuit, mf_step_direction(result, step));
}

static void propose_sliced(mf_pursuit *pursuit) {
  const size_t cols = pursuit->shape.cols, round = pursuit->rounds;
  mf_proposals *proposals = &pursuit->proposals;
  if (pursuit->reviewing || cols == 1) {
    propose_review(pursuit);
    return;
  }
  if ((cols > 2 || round == 0) && open_windows(pursuit)) {
    if (cols > 3 && round % 4 == 0) propose_from_shape(pursuit);
    const size_t searches = cols > 4 ? MF_MOST_SEARCHES : MF_MOST_SEARCHES / 2;
    for (size_t turn = round; proposals->count < searches; turn++) propose_guess(pursuit, turn);
    proposals->climbing = proposals->count;
    if (cols > 8 && round % 4 == 1 && pursuit->rules->gaussian) propose_from_pairs(pursuit);
    proposals->searched = proposals->count;
  }
  /* A guess finds less the more dimensions there are to miss in. */
  for (size_t turn = 0; turn < (cols > 8 ? GUESSES / 2 : GUESSES); turn++) propose_guess(pursuit, turn);
  if (round == 0 || pursuit->idle == 1) propose_columns(pursuit);
  for (size_t k = 0; round == 0 && !pursuit->shape.shrunk && k < cols; k++) {
    propose(pursuit, pursuit->shape.inverse_root + k * cols);
  }
}

static void add_outer(size_t cols, double *matrix, double factor, const double *vector) {
  for (size_t k = 0; k < cols; k++) mf_add_multiple(cols, matrix + k * cols, factor * vector[k], vector);
}

/* Whitens the two clouds taken as one; `gap` is the difference of their means. */
static const double *pooled_whitening(const mf_moments *sides, const double *gap) {
  const size_t cols = sides->cols;
  const double total = sides[0].size + sides[1].size;
  const mf_moments pooled = {MF_ZEROS(double, cols), MF_ZEROS(double, cols *cols), total, cols, NULL};
  for (int side = 0; side < MF_SIDES; side++) {
    mf_add_multiple(cols * cols, pooled.covariance, (sides[side].size - 1) / (total - 1), sides[side].covariance);
  }
  add_outer(cols, pooled.covariance, sides[0].size * sides[1].size / total / (total - 1), gap);
  return mf_fit_gaussian(&pooled, false).inverse_root;
}

/* Sliced average variance estimation (Cook and Weisberg, 1991) or directional regression (Li and Wang, 2007), with the
 * two clouds as the slices: the top eigenvector of a matrix of their moments, after whitening them together. */
static void propose_from_moments(mf_pursuit *pursuit) {
  const size_t cols = pursuit->shape.cols, area = cols * cols;
  const mf_moments *sides = pursuit->moments;
  double *gap = memcpy(MF_NEW(double, cols), sides[0].mean, cols * sizeof(double)), *white_gap = MF_NEW(double, cols);
  mf_add_multiple(cols, gap, -1, sides[1].mean);
  const double *whitening = pooled_whitening(sides, gap);
  for (size_t k = 0; k < cols; k++) white_gap[k] = mf_dot(cols, gap, whitening + k * cols);
  const bool directional = pursuit->rules->directions == MF_DIRECTIONAL;
  double *criterion = MF_ZEROS(double, area), between = 0;
  for (int side = 0; side < MF_SIDES; side++) {
    const double *half = mf_multiply(cols, sides[side].covariance, MF_AS_IS, whitening, MF_AS_IS);
    double *second = mf_multiply(cols, whitening, MF_TRANSPOSED, half, MF_AS_IS);
    const double along_gap = sides[!side].size / (sides[0].size + sides[1].size); /* from the pooled mean to this one */
    if (directional) add_outer(cols, second, along_gap * along_gap, white_gap);
    for (size_t j = 0; !directional && j < cols; j++) second[j * (cols + 1)] -= 1;
    mf_add_multiple(area, criterion, 1, mf_multiply(cols, second, MF_AS_IS, second, MF_AS_IS));
    between += along_gap * along_gap / 2;
  }
  if (directional) add_outer(cols, criterion, 4 * between * between * mf_dot(cols, white_gap, white_gap), white_gap);
  const double *top = mf_eigen_of(cols, criterion).vectors + area - cols;
  double *direction = blank(pursuit);
  for (size_t k = 0; k < cols; k++) mf_add_multiple(cols, direction, top[k], whitening + k * cols);
  /* An eigenvector's sign is LAPACK's whim, yet a map made from running sums on a grid shifts with it by up to a cell. */
  const double sign = copysign(1, direction[0]);
  for (size_t j = 0; j < cols; j++) direction[j] *= sign;
  keep(pursuit);
}

void mf_propose(mf_pursuit *pursuit) {
  const void *mark = mf_mark();
  pursuit->proposals.count = pursuit->proposals.searched = pursuit->proposals.climbing = 0;
  if (pursuit->rules->directions == MF_SLICED) propose_sliced(pursuit);
  if (mf_needs_moments(pursuit->rules->directions)) propose_from_moments(pursuit);
  while (pursuit->proposals.count == 0) propose_random(pursuit);
  mf_release(mark);
}

void mf_propose_probes(mf_pursuit *pursuit) {
  const size_t cols = pursuit->shape.cols;
  pursuit->proposals.count = pursuit->proposals.searched = pursuit->proposals.climbing = 0;
  propose_columns(pursuit);
  for (size_t turn = 0; cols > 1 && turn < GUESSES; turn++) propose_guess(pursuit, 0);
}

/* A search leaves an error of about the same size on every standardised column, which the smaller half of them show. */
bool mf_simplify(double *simple, const double *direction, const mf_pursuit *pursuit) {
  const mf_gaussian *frame = &pursuit->frame;
  const size_t cols = frame->cols;
  if (cols < 5 || !frame->sd) return false;
  double *loadings = memset(mf_scratch(&pursuit->team, 0), 0, cols * sizeof(double));
  mf_weighted *sizes = (mf_weighted *)(loadings + cols);
  for (size_t k = 0; k < cols; k++) mf_add_multiple(cols, loadings, direction[k], frame->inverse_root + k * cols);
  for (size_t j = 0; j < cols; j++) sizes[j] = (mf_weighted){fabs(loadings[j]) * frame->sd[j], 1};
  mf_sort_weighted(sizes, cols, sizes + cols);
  const double noise = 4 * sizes[cols / 2].value;
  memset(simple, 0, cols * sizeof(double));
  for (size_t j = 0; j < cols; j++) {
    if (fabs(loadings[j]) * frame->sd[j] > noise) mf_add_multiple(cols, simple, loadings[j], frame->root + j * cols);
  }
  return mf_normalise(cols, simple) && mf_dot(cols, simple, direction) > 0.8;
}
