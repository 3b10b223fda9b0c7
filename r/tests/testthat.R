library(testthat)
library(elver)

test_check("elver")
