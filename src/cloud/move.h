/* The invertible moves that maps are made of, and their action on one tile. Safe in a worker. */
#ifndef MF_CLOUD_MOVE_H
#define MF_CLOUD_MOVE_H

#include "cloud/tile.h"

/* y = x * matrix + offset, for rows x and y. */
typedef struct {
  double *matrix, *offset;
} mf_affine;

typedef enum { MF_AFFINE, MF_STEPS, MF_COLUMNS } mf_move_kind;

/* An affine map; a run of 1 or MF_STEP_RUN `steps` along consecutive unit `directions`, each with its curve; or one
 * curve for each column. */
typedef struct {
  mf_move_kind kind;
  size_t steps;
  const double *directions;
  const mf_curve *curves;
  mf_affine affine;
} mf_move;

static inline mf_move mf_affine_move(mf_affine affine) { return (mf_move){.kind = MF_AFFINE, .affine = affine}; }
static inline mf_move mf_columns_move(const mf_curve *curves) {
  return (mf_move){.kind = MF_COLUMNS, .curves = curves};
}
static inline mf_move mf_steps_move(size_t steps, const double *directions, const mf_curve *curves) {
  return (mf_move){.kind = MF_STEPS, .steps = steps, .directions = directions, .curves = curves};
}

/* Moves in the order in which they are made. */
typedef struct {
  mf_move *items;
  size_t count;
} mf_moves;

/* Moves one tile, using another as `scratch`. Unless NULL, `logs` gains each row's log Jacobian of the moves that are
 * not affine. */
void mf_move_tile(double *tile, size_t cols, mf_moves moves, double *scratch, double *logs);

/* The arithmetic operations that the moves cost for each row. */
double mf_cost_of_moves(mf_moves moves, size_t cols);

#endif
