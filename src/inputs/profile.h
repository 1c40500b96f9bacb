/* A quick look at a column, which tells continuous data from those that need a closer one. */
#ifndef MF_INPUTS_PROFILE_H
#define MF_INPUTS_PROFILE_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
  double min, max, mean;
  bool whole; /* every value is a whole number, and small enough for that to mean something */
  bool tied;  /* an extreme may be a point mass, or a subsample shows more than the odd tie */
} mf_profile;

/* `values` are finite, and `length` is at least 1. */
mf_profile mf_profile_column(const double *values, size_t length);

#endif
