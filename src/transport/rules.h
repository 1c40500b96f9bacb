/* The parts of a pursuit, as ppmm_control() chooses them. */
#ifndef MF_TRANSPORT_RULES_H
#define MF_TRANSPORT_RULES_H

#include "search/search.h"
#include "transport/kde.h"

/* In the order of ppmm_control()'s choices. */
typedef enum { MF_SPLINE_MAP, MF_SORTED_MAP, MF_KDE_MAP } mf_map_rule;
typedef enum { MF_STOP_AT_NOISE, MF_STOP_AT_REST } mf_stopping_rule;

typedef struct {
  mf_direction_rule directions;
  mf_map_rule map;
  mf_stopping_rule stopping;
  bool gaussian; /* open and close with Gaussian maps */
  bool margins;  /* the clouds hold normal scores, so each column is calibrated at the end */
  bool refine;   /* fit a potential first where the map would waste movement */
  size_t patience, max_steps;
  double tolerance;
  mf_kde_rules kde;
  const mf_fourier *fourier; /* for MF_KDE_MAP */
} mf_rules;

#endif
