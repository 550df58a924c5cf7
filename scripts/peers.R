# Called by peers.py as: Rscript peers.R PACKAGE FOLDER YEARS METHOD...
arguments <- commandArgs(trailingOnly = TRUE)
n <- as.integer(arguments[3])
methods <- arguments[-(1:3)]
read_matrix <- function(name) {
  path <- file.path(arguments[2], name)
  matrix(readBin(path, "double", file.size(path) / 8), n)
}
x <- read_matrix("x")
y <- read_matrix("y")
k <- ncol(x)

# Only leaps' two Fortran calls and one product for all cells are timed. Choosing among the sizes is not.
with_leaps <- function() {
  shared <- leaps:::leaps.setup(x, y[, 1], nvmax = k)
  np <- k + 1L
  il <- as.integer(shared$il)
  nrbar <- as.integer(shared$nrbar)
  order <- seq_len(np)
  initr <- getNativeSymbolInfo("initr", "leaps")
  xhaust <- getNativeSymbolInfo("xhaust", "leaps")
  empty <- numeric(np)
  lists <- integer(il)
  work <- numeric(3 * np)
  found <- vector("list", ncol(y))
  search <- compiler::cmpfun(function() {
    decomposition <- qr(cbind(1, x))
    along <- crossprod(qr.Q(decomposition), y)
    thetab <- along / diag(qr.R(decomposition))
    rss <- rep(colSums(y^2), each = np) - lower.tri(diag(np), diag = TRUE) %*% along^2
    d <- shared$d
    rbar <- shared$rbar
    tol <- shared$tol
    for (cell in seq_len(ncol(y))) {
      own <- rss[, cell]
      start <- .Fortran(initr, np, np, 1L, empty, empty, np, lists, il, order, own, 0L)
      found[[cell]] <- .Fortran(
        xhaust, np, nrbar, d, rbar, thetab[, cell], 2L, np, order, tol, own, start[[4]], np, start[[5]], np, 1L,
        start[[7]], il, work, 3L * np, order, np, 0L
      )[c(13, 16)]
    }
    found
  })
  seconds <- Inf
  for (turn in 1:3) seconds <- min(seconds, system.time(found <- search())[["elapsed"]])
  p <- order
  masks <- sapply(found, function(best) {
    sse <- best[[1]]
    log_p <- pf((sse[1] - sse[-1]) / (p[-1] - 1) / (sse[-1] / (n - p[-1])), p[-1] - 1, n - p[-1], lower.tail = FALSE, log.p = TRUE)
    values <- list(
      ftest = c(log(0.05), log_p), cp = sse / (sse[np] / (n - np)) + 2 * p, aic = n * log(sse) + 2 * p,
      aicc = n * log(sse) + 2 * (p + 1) * n / (n - p - 2), bic = n * log(sse) + p * log(n)
    )
    sapply(values[methods], function(value) {
      size <- which.min(value)
      held <- best[[2]][size * (size - 1) / 2 + seq_len(size)]
      sum(2^(held[held > 1] - 2))
    })
  })
  c(seconds, masks)
}

with_mumin <- function() {
  options(na.action = "na.fail")
  colnames(x) <- sprintf("x%02d", seq_len(k))
  masks <- numeric(ncol(y))
  loadNamespace("MuMIn")
  seconds <- system.time(for (cell in seq_len(ncol(y))) {
    data <- data.frame(x, y = y[, cell])
    best <- suppressMessages(MuMIn::dredge(lm(y ~ ., data), rank = "BIC"))[1, ]
    masks[cell] <- sum(2^(which(!is.na(unlist(as.data.frame(best)[colnames(x)]))) - 1))
  })[["elapsed"]]
  c(seconds, masks)
}

with_nlme <- function() {
  colnames(x) <- sprintf("x%02d", seq_len(k))
  formulas <- lapply(0:(2^k - 1), function(mask) reformulate(c("1", colnames(x)[bitwAnd(mask, 2^(1:k - 1)) > 0]), "y"))
  masks <- numeric(ncol(y))
  loadNamespace("nlme")
  seconds <- system.time(for (cell in seq_len(ncol(y))) {
    data <- data.frame(x, y = y[, cell], t = seq_len(n))
    bic <- sapply(formulas, function(formula) BIC(nlme::gls(formula, data, nlme::corAR1(form = ~t), method = "ML")))
    masks[cell] <- which.min(bic) - 1
  })[["elapsed"]]
  c(seconds, masks)
}

run <- switch(arguments[1], leaps = with_leaps, MuMIn = with_mumin, nlme = with_nlme)
writeBin(as.double(run()), file.path(arguments[2], "result"))
