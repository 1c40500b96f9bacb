test_that("failures and warnings are counted, never dropped", {
  job <- function(index, shared) {
    if (index > 1) warning("a {caution}")
    if (index == shared) stop("no luck")
    index
  }
  expect_warning(
    expect_warning(done <- run_jobs(job, 3, paste("fold", 1:4), "fold"), "1 of 4 folds failed.*fold 3: no luck"),
    "in 3 of 4 folds: a {caution}",
    fixed = TRUE, class = "mongeflow_warning_refit"
  )
  expect_identical(done, list(values = list(1L, 2L, NULL, 4L), failures = c("fold 3" = "no luck")))
  expect_error(run_jobs(job, 1, "fold 1", "fold"), "every fold failed", class = "mongeflow_error_refit")
})

test_that("a failed replicate shows in the result", {
  set.seed(1)
  fit <- dppmm(a ~ day, drifting_frame(50, 0:1))
  calls <- 0
  last <- Inf
  statistic <- function(x) if ((calls <<- calls + 1) == last) stop("singular") else mean(x$a)
  withr::with_preserve_seed(confint(fit, times = 1, statistic = statistic, replicates = 4))
  last <- 2 * calls
  expect_warning(found <- confint(fit, times = 1, statistic = statistic, replicates = 4), "singular")
  expect_identical(sum(is.na(attr(found, "replicates"))), 1L)
  expect_output(print(found), "1 of the replicates failed")
})

test_that("one seed gives one result under every plan, and workers use one thread", {
  skip_if_not_installed("future")
  skip_on_cran()
  set.seed(1)
  fit <- dppmm(. ~ day, drifting_frame(100, 0:3))
  assign("mongeflow_test_cut", 1, globalenv())
  withr::defer(rm("mongeflow_test_cut", envir = globalenv()))
  statistic <- eval(quote(function(x) mean(x$a > mongeflow_test_cut) + runif(1) / 100), globalenv())
  analyse <- function() list(leave_time_out(fit), confint(fit, statistic = statistic, replicates = 5), runif(1))
  both_kinds <- function() list(on_threads(2, analyse), withr::with_seed(1, analyse(), "L'Ecuyer-CMRG"))
  alone <- both_kinds()
  before <- future::plan(future::multisession, workers = 2)
  withr::defer(future::plan(before))
  expect_identical(both_kinds(), alone)
  probe <- eval(quote(function(index, shared) c(Sys.getpid(), getOption("mongeflow.threads"))), globalenv())
  seen <- do.call(rbind, run_jobs(probe, NULL, c("a", "b"), "job")$values)
  expect_length(setdiff(seen[, 1], Sys.getpid()), 2)
  expect_identical(seen[, 2], c(1L, 1L))
})

test_that("a time limit stops all the jobs", {
  withr::defer(setTimeLimit())
  job <- function(index, shared) {
    if (index == 1) setTimeLimit(elapsed = 0.05, transient = TRUE)
    while (index == 1) sum(sqrt(1:100))
    index
  }
  expect_error(run_jobs(job, NULL, 1:2, "job"), gettext("reached elapsed time limit", domain = "R"), fixed = TRUE)
})

test_that("the user's function sees their own objects, methods and options under every plan", {
  skip_if_not_installed("future")
  skip_on_cran()
  globals <- list(
    mongeflow_k = 100, mongeflow_helper = function(x) x * mongeflow_k, mean.mongeflow_test = function(x, ...) 7
  )
  environment(globals$mongeflow_helper) <- globalenv()
  list2env(globals, globalenv())
  withr::defer(rm(list = names(globals), envir = globalenv()))
  withr::local_options(mongeflow_test = 0.5)
  mongeflow_k <- 2
  finish <- function(x) {
    c(
      mongeflow_helper(x) + mongeflow_k, mean(structure(x, class = "mongeflow_test")),
      getOption("mongeflow_test"), runif(1)
    )
  }
  job <- eval(quote(function(index, shared) index + 0 * stats::runif(1)), baseenv())
  run <- function() withr::with_seed(1, run_jobs(job, NULL, 1:30, "job", finish = finish)$values)
  alone <- run()
  expect_identical(alone[[3]][1:3], c(302, 7, 0.5))
  before <- future::plan(future::multisession, workers = 2)
  withr::defer(future::plan(before))
  expect_identical(run(), alone)

  # Once the call has ended, no worker goes on with its jobs.
  log <- withr::local_tempfile()
  slow <- function(index, shared) {
    listener <- utils::getFromNamespace("progress_listener", "mongeflow")("Working")
    for (turn in 1:600) c(Sys.sleep(0.05), listener(turn / 600))
    file.create(shared)
  }
  environment(slow) <- baseenv()
  withr::defer(setTimeLimit())
  expect_error({
    setTimeLimit(elapsed = 1, transient = TRUE)
    run_jobs(slow, log, 1:4, "job")
  }, gettext("reached elapsed time limit", domain = "R"), fixed = TRUE)
  setTimeLimit()
  expect_identical(run(), alone)
  expect_false(file.exists(log))
})
