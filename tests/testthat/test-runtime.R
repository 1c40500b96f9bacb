# R checks its time limits where it checks for interrupts, so a limit shows that a call polls, and unwinds as an
# interrupt would. inst/benchmarks/interrupts.R measures how soon.
test_that("long calls can be stopped, and leave the package working", {
  set.seed(1)
  x <- normal_sample(20000, 10)
  y <- banana_sample(20000, 10)
  endless <- ppmm_control("published", tolerance = 0, max_steps = 5e4, directions = "random")
  calls <- alist(
    ppmm(x, y, control = ppmm_control(patience = 1e9, max_steps = 1e6)),
    dppmm(list(x, y, x), 1:3, control = endless),
    mmd_test(x, y, permutations = 99999),
    ept(y, control = ept_control("published", steps = 1e6, particles = 1000)),
    spline_flow(list(x, y), 1:2, control = spline_flow_control("full", max_steps = 1e8))
  )
  brief <- ppmm_control("published", tolerance = 0.1)
  small <- function() withr::with_seed(1, ppmm(x[1:100, ], y[1:100, ], control = brief))
  expected <- small()
  withr::defer(setTimeLimit())
  for (call in calls) {
    stopped <- tryCatch(
      {
        setTimeLimit(elapsed = 0.4, transient = TRUE)
        eval(call)
      },
      error = conditionMessage, finally = setTimeLimit()
    )
    expect_match(stopped, gettext("reached elapsed time limit", domain = "R"), fixed = TRUE)
  }
  expect_identical(small(), expected)
})

test_that("the thread option is checked", {
  withr::local_options(mongeflow.threads = 0)
  expect_error(mmd2(1:5, 2:6, 1), "`mongeflow.threads`", class = "mongeflow_error_argument")
})

test_that("C reads a matrix without copying it, though its columns had to be named", {
  x <- normal_sample(1e4, 500)
  before <- gc()["Vcells", "used"]
  sample <- read_sample(x)
  robust_scaling(list(sample$points))
  expect_lt(gc()["Vcells", "used"] - before, length(x) / 2)
})

# Runs `code` in a new R process, and gives what it prints.
in_new_session <- function(code, env = character()) {
  script <- withr::local_tempfile(lines = deparse(substitute(code)), fileext = ".R")
  libraries <- paste0("R_LIBS=", shQuote(paste(.libPaths(), collapse = .Platform$path.sep)))
  system2(
    file.path(R.home("bin"), "Rscript"), c("--vanilla", script), TRUE, FALSE, env = c(libraries, env), timeout = 60
  )
}

test_that("a forked child that loads the package finishes, though its parent has used OpenMP", {
  skip_on_cran()
  skip_on_os(c("windows", "mac", "solaris"))
  skip_if_not_installed("data.table")
  printed <- in_new_session({
    data.table::setDTthreads(2)
    invisible(data.table::fsort(runif(1e6)))
    job <- parallel::mcparallel(mongeflow::mmd2(matrix(rnorm(4000), 2000), matrix(rnorm(4000), 2000), 1))
    value <- parallel::mccollect(job, wait = FALSE, timeout = 20)
    if (is.null(value)) tools::pskill(job$pid)
    cat(is.numeric(value[[1]]), fill = TRUE)
  })
  expect_identical(printed, "TRUE")
})

test_that("OMP_NUM_THREADS caps the threads", {
  withr::local_options(mongeflow.threads = 4)
  counts <- vapply(
    c("1", "2,1", "8", "", "many"), function(value) withr::with_envvar(c(OMP_NUM_THREADS = value), thread_count()), 1L
  )
  expect_identical(unname(counts), c(1L, 2L, 4L, 4L, 4L))
})

test_that("a handler that draws random numbers during a progress bar changes no result", {
  skip_on_cran()
  set.seed(1)
  x <- normal_sample(1500, 2)
  withr::local_options(cli.progress_show_after = 0, cli.dynamic = FALSE, knitr.in.progress = NULL)
  heard <- 0
  run <- function(draws) {
    handler <- function(condition) {
      heard <<- heard + 1
      runif(draws)
      tryInvokeRestart("muffleMessage")
    }
    withr::with_seed(1, withCallingHandlers(list(mmd_test(x, x + 0.05, 3e4)$kernels, runif(1)), message = handler))
  }
  expect_identical(run(3), run(0))
  skip_if(heard == 0, "the test finished before its bar appeared")
})

test_that("a knitted document holds no progress bar", {
  withr::local_options(cli.progress_show_after = 0, cli.dynamic = FALSE)
  report <- function() {
    listener <- progress_listener("Working")
    listener(0.5)
    cli::cli_progress_update(set = 600, force = TRUE)
  }
  withr::with_options(list(knitr.in.progress = NULL), expect_match(capture_messages(report()), "Working", all = FALSE))
  skip_if_not_installed("knitr")
  chunk <- c(
    "```{r, echo = FALSE}",
    "local({listener <- progress_listener('Working'); for (i in 1:5) {listener(i / 6); Sys.sleep(0.06)}})", "```"
  )
  expect_no_match(knitr::knit(text = chunk, quiet = TRUE), "Working")
})

test_that("wisdom that another library has left with FFTW changes no fit, and is left as it was", {
  skip_on_cran()
  skip_on_os("windows")
  withr::local_dir(withr::local_tempdir())
  writeLines(con = "other.c", c(
    "#include <fftw3.h>",
    "void plan(int *flags, int *found) {",
    "  fftw_complex *from = fftw_alloc_complex(4096), *to = fftw_alloc_complex(4096);",
    "  for (int size = 256; size <= 4096; size *= 2) {",
    "    fftw_plan made = fftw_plan_dft_1d(size, from, to, FFTW_FORWARD, *flags ? FFTW_WISDOM_ONLY : FFTW_MEASURE);",
    "    if (made) fftw_destroy_plan(made), ++*found;",
    "  }",
    "  fftw_free(from), fftw_free(to);",
    "}"
  ))
  built <- system2(file.path(R.home("bin"), "R"), c("CMD", "SHLIB", "other.c", "-lfftw3"), FALSE, FALSE)
  skip_if(built != 0L, "FFTW is not where the compiler looks")
  printed <- in_new_session({
    fit <- function() {
      set.seed(1)
      control <- mongeflow::ppmm_control("published", tolerance = 0.01)
      fitted(mongeflow::ppmm(matrix(rnorm(600), 300), matrix(rexp(600), 300), control = control))
    }
    before <- fit()
    dyn.load(paste0("other", .Platform$dynlib.ext))
    invisible(.C("plan", 0L, 0L))
    cat(identical(fit(), before), .C("plan", 1L, 0L)[[2]], fill = TRUE)
  })
  expect_identical(printed, "TRUE 5")
})
