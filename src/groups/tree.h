/* A tree that divides rows by their categories for as long as the parts differ, in the means of some features or in the
 * shares of a class. Main thread only. */
#ifndef MF_GROUPS_TREE_H
#define MF_GROUPS_TREE_H

#include <stdbool.h>
#include <stddef.h>

/* Borrowed, column-major. Column j holds codes from 1 to levels[j]. */
typedef struct {
  const int *codes, *levels;
  size_t rows, cols;
} mf_categories;

/* Either `features`, with `count` values side by side for each row, or `classes` from 1 to `count`. The weights sum to
 * the effective number of rows. */
typedef struct {
  const double *features;
  const int *classes;
  const double *weights;
  size_t count;
} mf_response;

typedef struct {
  const int *ordered;     /* for each column, whether only neighbouring levels may go together */
  const double *evidence; /* for each, by how much the root of a split's chi-square must pass what chance gives */
  double least_weight;
  size_t most_leaves;
} mf_tree_rules;

/* Split s looks at columns[s], counted from 1, and has one of `routes` for each of its levels, after those of the splits
 * before. A route is a later split, counted from 1, or minus a leaf. With no splits, all rows are in leaf 1. */
typedef struct {
  int *columns, *routes;
  size_t splits, route_count;
} mf_tree;

mf_tree mf_grow_tree(mf_categories x, mf_response y, mf_tree_rules rules);

/* False when the tree does not suit `x`. */
bool mf_find_leaves(int *leaves, const mf_tree *tree, mf_categories x);

#endif
