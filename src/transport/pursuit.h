/* The one pursuit loop: move particles along one direction after another until they match a target. Its three parts,
 * the direction rule, the one-dimensional map and the stopping rule, are chosen by mf_rules. */
#ifndef MF_TRANSPORT_PURSUIT_H
#define MF_TRANSPORT_PURSUIT_H

#include "base/progress.h"
#include "search/slice.h"
#include "transport/kde.h"
#include "transport/map.h"

/* In the order of ppmm_control()'s choices. */
typedef enum { MF_SLICED, MF_SAVE, MF_DIRECTIONAL, MF_RANDOM } mf_direction_rule;
typedef enum { MF_SPLINE_MAP, MF_SORTED_MAP, MF_KDE_MAP } mf_map_rule;
typedef enum { MF_STOP_AT_NOISE, MF_STOP_AT_REST } mf_stopping_rule;

typedef struct {
  mf_direction_rule directions;
  mf_map_rule map;
  mf_stopping_rule stopping;
  bool gaussian; /* open and close with Gaussian maps, and pursue in the target's whitened space */
  size_t patience, max_steps;
  double tolerance;
  mf_kde_rules kde;
  const mf_fourier *fourier; /* for MF_KDE_MAP */
} mf_rules;

typedef enum { MF_RUNNING, MF_NO_EVIDENCE, MF_SETTLED, MF_STEP_LIMIT } mf_outcome;

typedef struct {
  mf_map map;
  mf_outcome outcome;
  size_t steps;      /* taken in rounds; the map may have others before and after them */
  double *trace;     /* the root mean squared movement after each step */
  double cost;       /* and at the end */
  double difference; /* left between the clouds, as a multiple of what sampling noise gives */
  bool within_noise;
  size_t stand_ins; /* steps at which Scott's bandwidth stood in for another */
} mf_result;

/* Unit directions for one round. The first `searched` were chosen by looking at the slicer's windows, and the
 * first `climbing` of those are improved by ascent there. */
typedef struct {
  double *directions;
  mf_weighted *ranking, *spare; /* minus the score, and the index */
  size_t count, searched, climbing;
} mf_proposals;

/* The caller fills `particles` and `target`; afterwards `particles` has moved. The rest is private. */
typedef struct {
  mf_cloud particles, target;
  mf_result result;
  const mf_rules *rules;
  mf_team team;
  mf_cloud origin;
  mf_slicer slicer;
  mf_gaussian shape; /* the target in the working space */
  mf_gaussian frame; /* its roots lead from the working space to the columns and back */
  mf_move *exit;     /* the moves that leave the working space: an affine map, then a step for each warped column */
  mf_knots *exit_knots;
  size_t exits;
  mf_moments moments[MF_SIDES];
  mf_proposals proposals;
  mf_segment *segments;
  mf_kde kde;
  double *cdfs, *ascent_room;
  size_t rounds, idle, guesses, lucky_guesses, trace_room;
  bool sharp;     /* a step has built a feature so thin that any needless move across it would blur it */
  bool parted;    /* a column has gulfs, and only sorted slices say closely enough how many rows should cross them */
  bool reviewing; /* after the closing Gaussian map: only the columns and earlier directions are tried */
} mf_pursuit;

/* The direction of the index-th step taken in rounds, while the pursuit runs. */
static inline const double *mf_step_direction(const mf_result *result, size_t index) {
  return result->map.directions + (result->map.steps - result->steps + index) * result->map.cols;
}

/* Makes room for clouds of up to these sizes. A pursuit can be refilled and run again, but not moved. */
void mf_init_pursuit(mf_pursuit *pursuit, size_t particles, size_t targets, size_t cols, const bool weighted[MF_SIDES],
                     const mf_rules *rules, int threads);

/* Runs `count` independent pursuits, side by side when there are threads. `progress` is told `share`. */
void mf_pursue(mf_pursuit *pursuits, size_t count, mf_progress *progress, double share);

#endif
