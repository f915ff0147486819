# The census's programs in R. It is used as run.py is: Rscript with_r.R small|large [NAME... | -]

table_of <- function(rows, columns) {
  x <- tanh(matrix(rnorm(rows * columns), rows) %*% matrix(rnorm(columns^2), columns) / columns^0.5)
  list(x = x, y = drop(x %*% rnorm(columns)) / columns^0.5 + rnorm(rows))
}

programs <- list(
  r_lm = list(small = 20, large = 500, run = function(n) {
    fit <- summary(lm(y ~ x, table_of(20 * n, n)))
    c(fit$coefficients, fit$r.squared)
  }),
  r_glm = list(small = 12, large = 300, run = function(n) {
    data <- table_of(30 * n, n)
    logistic <- glm(y > 0 ~ x, binomial, data)
    counts <- glm(rpois(length(y), exp(y / 2)) ~ x, poisson, data)
    c(summary(logistic)$coefficients, logistic$aic, coef(counts))
  }),
  r_prcomp = list(small = 25, large = 800, run = function(n) {
    unlist(prcomp(table_of(6 * n, n)$x, scale. = TRUE), use.names = FALSE)
  }),
  r_matrices = list(small = 40, large = 1400, run = function(n) {
    a <- crossprod(table_of(2 * n, n)$x) + diag(n)
    c(solve(a), chol(a), eigen(a)$vectors, determinant(a)$modulus)
  }),
  r_likelihood = list(small = 500, large = 100000, run = function(n) {
    x <- rgamma(n, 2.5)
    fit <- optim(c(0, 0), function(p) -sum(dgamma(x, exp(p[1]), exp(p[2]), log = TRUE)))
    c(fit$par, fit$value, qnorm(pgamma(x, 2.5)), Mod(fft(x)))
  })
)

run <- function(name, size) {
  set.seed(1)
  program <- programs[[name]]
  seconds <- system.time(results <- program$run(program[[size]]), gcFirst = FALSE)[["elapsed"]]
  stopifnot(length(results) > 0, all(is.finite(results)))
  file <- tempfile()
  writeBin(as.double(results), file)
  cat(seconds, name, substr(tools::md5sum(file), 1, 16), paste0("R=", getRversion(), "\n"))
}

words <- commandArgs(trailingOnly = TRUE)
if (identical(words[-1], "-")) {
  input <- file("stdin", "r")
  while (length(name <- readLines(input, 1))) run(name, words[1])
} else {
  for (name in if (length(words) > 1) words[-1] else names(programs)) run(name, words[1])
}
