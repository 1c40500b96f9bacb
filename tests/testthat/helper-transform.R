# The encode and margins stages together, for a result of learn_transform().
rows_to_scores <- function(learnt, points, snapshot) {
  to_scores(to_continuous(points, learnt$support, snapshot = snapshot), learnt$margins[[snapshot]])
}

scores_to_rows <- function(learnt, scores, snapshot) {
  from_continuous(from_scores(scores, learnt$margins[[snapshot]]), learnt$support, snapshot)
}
