# R's answers on simulated data, for the tests. Run in this folder:  Rscript make_answers.R
# Labels and row numbers in answers.json start at 1.
suppressMessages({library(cluster); library(jsonlite)})
set.seed(20260101)

simulate <- function(n, p, k) {
  profile <- sample(k, n, replace = TRUE)
  family <- matrix(rnorm(n * p), n)[, (seq_len(p) - 1) %/% 3 + 1]
  round(matrix(rnorm(k * p, sd = 1.2), k)[profile, ] + 0.7 * family + matrix(rnorm(n * p, sd = 0.7), n), 6)
}
plain <- function(m) matrix(as.vector(as.matrix(m)), nrow(m))
named <- function(keys, f) setNames(lapply(keys, f), keys)

describe_tree <- function(fit, d) {
  labels <- cutree(fit, 3)
  widths <- silhouette(labels, d)
  list(heights = sort(fit$height), order = fit$order, coefficient = c(fit$ac, fit$dc),
       cuts = plain(cutree(fit, 2:6)), cophenetic = cor(d, cophenetic(fit)),
       widths = widths[, "sil_width"], neighbors = widths[, "neighbor"])
}
trees <- function(d) c(
  named(c("single", "complete", "average", "weighted", "ward"),
        function(method) describe_tree(agnes(d, method = method), d)),
  list(diana = describe_tree(diana(d), d)))

x <- simulate(70, 6, 3)
components <- prcomp(x)

incomplete <- simulate(14, 6, 2)
incomplete[sample(length(incomplete), 12)] <- NA
pairwise <- function(method) as.vector(as.dist(1 - cor(t(incomplete), use = "pairwise", method = method)))

mixed <- data.frame(
  level = round(rlnorm(30), 6), age = round(runif(30, 18, 80), 6),
  school = factor(sample(c(1, 2, 4), 30, TRUE), 1:4, ordered = TRUE),
  region = factor(sample(3, 30, TRUE)), male = sample(0:1, 30, TRUE), exposed = rbinom(30, 1, 0.3))
for (column in 2:6) mixed[sample(30, 2), column] <- NA
gower <- function(...) daisy(mixed, "gower", type = list(symm = "male", asymm = "exposed"), ...)
weights <- c(2, 1, 0.5, 3, 0, 1)

# Many poor optima, so that the quality of the search shows.
rugged <- simulate(160, 10, 4)
single_starts <- function(k) replicate(400, kmeans(rugged, k, iter.max = 100)$tot.withinss)
lloyd <- kmeans(x, x[1:4, ], algorithm = "Lloyd", iter.max = 100)

ward_cut <- function(data, k) list(cluster = cutree(hclust(dist(data), "ward.D2"), k))
gap <- clusGap(x, ward_cut, K.max = 6, B = 2000, d.power = 2, verbose = FALSE)$Tab

medoids <- function(d, ks) named(ks, function(k) {
  fit <- pam(d, k)
  list(objective = fit$objective[["swap"]], medoids = as.list(fit$id.med), labels = unname(fit$clustering))
})
# cmeans stops on a relative change in its objective, so it is run for a fixed number of passes.
shared <- function(m, passes) {
  fit <- suppressWarnings(e1071::cmeans(x, x[1:3, ] + 0.25, iter.max = passes, m = m, control = list(reltol = 1e-300)))
  list(centers = plain(fit$centers), memberships = plain(fit$membership), passes = fit$iter,
       objective = fit$withinerror * nrow(x), coefficient = sum(fit$membership^2) / nrow(x))
}

# Five clusters of three groups and a far row, so that the similarities differ.
resampled <- function() {
  boot <- fpc::clusterboot(dist(rbind(x, 6)), B = 4000, clustermethod = fpc::disthclustCBI,
                           method = "average", k = 5, cut = "number", count = FALSE)
  list(labels = boot$partition, jaccard = boot$bootmean)
}

write_json(list(
  versions = list(R = as.character(getRversion()), cluster = as.character(packageVersion("cluster"))),
  x = x,
  trees = named(c("euclidean", "manhattan"), function(metric) trees(dist(x, metric))),
  prcomp = list(sdev = components$sdev, rotation = plain(components$rotation), scores = plain(components$x)[1:5, ]),
  lloyd = list(labels = lloyd$cluster, withinss = lloyd$withinss, totss = lloyd$totss, iter = lloyd$iter),
  gap = list(gap = gap[, "gap"], se = gap[, "SE.sim"],
             best = maxSE(gap[, "gap"], gap[, "SE.sim"], "Tibs2001SEmax")),
  incomplete = list(x = incomplete, scaled = plain(scale(incomplete)), distances = list(
    euclidean = as.vector(dist(incomplete)), manhattan = as.vector(dist(incomplete, "manhattan")),
    chebyshev = as.vector(dist(incomplete, "maximum")), minkowski = as.vector(dist(incomplete, "minkowski", p = 3)),
    correlation = pairwise("pearson"), spearman = pairwise("spearman"))),
  mixed = list(x = plain(data.matrix(mixed)), columns = names(mixed), weights = weights,
               gower = as.vector(gower()), weighted = as.vector(gower(weights = weights)),
               trees = trees(gower())),
  rugged = list(x = rugged, kmeans = named(c(3, 6, 10), function(k) {
    reached <- single_starts(k)
    list(best = min(reached), mean = mean(reached))
  })),
  pam = list(euclidean = medoids(dist(rugged), c(1, 2, 3, 6, 10, 15)),
             manhattan = medoids(dist(rugged, "manhattan"), c(2, 6, 10)), gower = medoids(gower(), 2:5)),
  cmeans = named(c(1.3, 2, 3), function(m) list(early = shared(m, 3), final = shared(m, 2000))),
  clusterboot = resampled()
), "answers.json", digits = NA, auto_unbox = TRUE, na = "null")
