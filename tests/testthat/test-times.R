clocked <- function(times) read_snapshots(list(1:20, 1:20), times)

test_that("dates, date-times and durations go in and come out in their own class", {
  for (times in list(.Date(c(18000, 18010)), .POSIXct(c(0, 3600), "Asia/Tokyo"), .difftime(c(1, 3), "weeks"))) {
    read <- clocked(times)
    expect_identical(restore_times(read_times(times, read$clock, read$times), read$clock), times)
  }
  expect_identical(read_times(as.difftime(14, units = "days"), read$clock, read$times), 2)
  read <- clocked(factor(c("2020-04-13", "2020/04/03")))
  expect_identical(restore_times(read$times, read$clock), as.Date(c("2020-04-03", "2020-04-13")))
  expect_identical(read_times("2020-04-04 12:00", read$clock, read$times), read$times[1] + 1.5)
  expect_error(read_times(3, read$clock, read$times), "must be Date", class = "mongeflow_error_time")
  expect_identical(diff(clocked(c("2020-04-03", "2020-04-03T00:01:30.5Z"))$times), 90.5)
})

test_that("labels and ambiguous dates are refused with advice", {
  for (times in list(c("early", "late"), c("03/04/2020", "04/04/2020"), c("2020-02-30", "2020-03-01"), c("1,5", "2"))) {
    expect_error(clocked(times), paste0(times[1], ".*Give times as"), class = "mongeflow_error_time")
  }
  expect_error(clocked(c(1, NA)), "position 2", class = "mongeflow_error_time")
})

test_that("times snap to snapshots within rounding, and stay in range unless asked", {
  clock <- list(kind = "numeric")
  expect_identical(read_times(c(0.1 + 0.2, 0.2, 0.3 - 0.1 * 3), clock, c(0, 0.3)), c(0.3, 0.2, 0))
  expect_error(read_times(0.31, clock, c(0, 0.3)), "0.31, outside .* 0 to 0.3", class = "mongeflow_error_time")
  expect_identical(read_times(0.31, clock, c(0, 0.3), extrapolate = TRUE), 0.31)
  expect_error(read_times(0, list(), c(0, 1)), class = "mongeflow_error_damaged")
})

test_that("dates packed into numbers are refused where their spacing would mislead", {
  packed <- list(c(20221215, 20230115), c(202212, 202301), c("20221215", "20230115"), c(202212152359, 202212160001))
  for (times in packed) {
    expect_error(read_snapshots(1:60, rep(times, 30)), "look like dates", class = "mongeflow_error_time")
  }
  for (times in list(c(1990, 2020), c(202201, 202206), c(2e5, 3e5), c(1671062400, 1673740800))) {
    expect_identical(read_snapshots(1:60, rep(times, 30))$times, times)
  }
})

test_that("months and quarters are times", {
  firsts <- c("2020-01", "Jan 2020", "2020 Q1", "2020M01")
  for (text in Map(c, firsts, c("2020-10", "October 2020", "2020Q4", "2020/10"))) {
    read <- read_snapshots(1:60, rep(text, 30))
    expect_identical(restore_times(read$times, read$clock), as.Date(c("2020-01-01", "2020-10-01")))
  }
  skip_if_not_installed("zoo")
  for (as_period in list(zoo::as.yearmon, zoo::as.yearqtr)) {
    periods <- as_period(c(2020, 2020.75))
    read <- read_snapshots(1:60, periods[rep(1:2, 30)])
    expect_identical(long_frame(read$points, read$times, read$clock, read$schema)$.time, periods[rep(1:2, each = 30)])
    for (time in list(as_period(2020.25), "2020-04", 2020.25, as.Date("2020-04-01"))) {
      expect_equal(read_times(time, read$clock, read$times), 2020.25)
    }
  }
})
