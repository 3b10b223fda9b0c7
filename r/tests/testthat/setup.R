# These tests call a real Elver, with a registry of their own. The data is simulated.
Sys.unsetenv(c("ELVER_SERVER", "ELVER_TOKEN"))
Sys.setenv(ELVER_REGISTRY = paste0("sqlite:///", tempfile(fileext = ".db")))
set.seed(1)

surveys <- data.frame(
  `water temp` = rnorm(300), check.names = FALSE,
  bed = factor(sample(c(1, 2, 10), 300, TRUE)),
  gear = sample(c("Electric fishing", "net, 'fyke' $HOME", "kākahi"), 300, TRUE)
)
surveys$seen <- rbinom(300, 1, plogis(2 * surveys$`water temp` + 2 * (surveys$bed == 2) - 1))
surveys$`water temp`[1:10] <- NA
surveys$bed[11:20] <- NA
model <- suppressMessages(elver_train("fish", surveys, response = "seen", learning_rate = 0.05, folds = 3))
