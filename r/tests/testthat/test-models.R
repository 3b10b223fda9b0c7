test_that("factors, gaps and odd names reach the model", {
  expect_setequal(model$levels$bed, c("1", "2", "10"))
  expect_setequal(model$levels$gear, surveys$gear)
  expect_equal(model$missing, list(bed = 10, `water temp` = 10))
  expect_equal(summary(model)$var[1], "water temp")
  expect_output(print(model), "fish:1: brt, bernoulli")
})

test_that("a value with spaces and quotes is set, and the input comes back untouched", {
  rows <- surveys[c(50, 5, 15), ]
  rows$id <- bit64::as.integer64("9007199254740993") + 0:2
  rows$gear <- "net, 'fyke' $HOME"
  scored <- elver_score(model, rows[names(rows) != "gear"], set = list(gear = rows$gear[1]))
  expect_identical(scored$id, rows$id)
  expect_identical(rownames(scored), rownames(rows))
  expect_identical(scored$prediction, predict(model, rows))
})

test_that("an imported fit predicts to the last digits, also through terra", {
  grid <- terra::rast(nrows = 10, ncols = 20, nlyrs = 2, names = c("a", "b"), vals = rnorm(400))
  cells <- as.data.frame(grid)
  fit <- gbm::gbm.fit(cells, cells$a * cells$b, distribution = "gaussian", shrinkage = 0.1,
                      interaction.depth = 3, verbose = FALSE)
  expect_message(imported <- elver_import(fit, "old"), "Imported from R", class = "elver_notice") |>
    suppressMessages()
  mapped <- suppressMessages(terra::predict(grid, imported))
  expect_equal(terra::values(mapped, mat = FALSE), predict(fit, cells, 100), tolerance = 1e-12)
})

test_that("errors are conditions, in R's words", {
  expect_error(predict(model, surveys[-2]), 'set = list(bed = "VALUE")', fixed = TRUE,
               class = "elver_input_error")
  expect_error(elver_train("fish", surveys, respnse = "seen"), "'respnse'. Did you mean response",
               class = "elver_input_error")
  before <- options(elver.command = "no-such-elver")
  on.exit(options(before))
  expect_error(elver_list(), "pip install", class = "elver_missing_command")
})

test_that("versions are listed, promoted and plotted, from any folder", {
  before <- setwd(tempdir())
  on.exit(setwd(before))
  elver_promote(model, "champion")
  expect_equal(elver_model("fish@champion")$checksum, model$checksum)
  expect_equal(elver_history("fish")$action, "promote")
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off(), add = TRUE)
  expect_setequal(plot(model)$predictor, model$predictors)
})

test_that("it works against a server", {
  server <- Sys.getenv("ELVER_TEST_SERVER")
  skip_if(server == "", "ELVER_TEST_SERVER names no server")
  served <- suppressMessages(elver_train(
    "fish", surveys, response = "seen", learning_rate = 0.05, folds = 3, server = server
  ))
  expect_equal(attr(served, "connection"), list(server = server))
  expect_identical(predict(served, surveys), predict(model, surveys))
})
