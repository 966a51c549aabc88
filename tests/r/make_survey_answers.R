# The survey package's answers on a simulated survey. Run in this folder:  Rscript make_survey_answers.R
suppressMessages({library(survey); library(jsonlite)})
set.seed(20270102)

# Ten strata of two to four PSUs, whose numbers repeat from stratum to stratum.
units <- do.call(rbind, lapply(1:10, function(h) data.frame(stratum = 100 + h, psu = seq_len(2 + h %% 3))))
at <- sample(nrow(units), n <- 420, replace = TRUE)
effect <- rnorm(nrow(units), sd = 0.5)[at]
rows <- units[at, ]
rows$weight <- round(rlnorm(n, 9 + effect, 0.7))
rows$cluster <- findInterval(effect + rnorm(n), c(-0.8, 0, 0.9))
rows$age <- round(45 + 6 * effect + rnorm(n, sd = 12), 1)
rows$income <- round(rlnorm(n, 0.1 * rows$cluster), 3)
rows$smoker <- rbinom(n, 1, plogis(effect - 0.5))
rows$region <- sample(4, n, TRUE, c(0.4, 0.3, 0.2, 0.1))
rows$rare <- ifelse(rows$cluster == 0, sample(2, n, TRUE), sample(3, n, TRUE))  # an empty cell

# Each way to leave the domain takes scattered rows, and a whole PSU or stratum.
whole <- function(stratum, psu = 1:4) rows$stratum == stratum & rows$psu %in% psu
rows$cluster[runif(n) < 0.1 | whole(101) | whole(103, 1)] <- -1
rows$weight[runif(n) < 0.03 | whole(102, 2)] <- 0
rows$income[runif(n) < 0.1 | whole(104) | whole(105, 1)] <- NA
rows$region[runif(n) < 0.1 | whole(106) | whole(107, 3)] <- NA
rows$halves <- ifelse(rows$cluster < 0, -1, rows$cluster %/% 2)
rows$unit <- 10 * rows$stratum + rows$psu

answers <- function(design, label = "cluster") {
  design <- update(design, group = design$variables[[label]])
  domain <- subset(design, group >= 0 & weight > 0)
  p_value <- function(name) {
    own <- domain[!is.na(domain$variables[[name]]), ]
    if (name %in% c("age", "income")) {
      c(regTermTest(svyglm(reformulate("factor(group)", name), own), ~factor(group))$p)
    } else {
      unname(svychisq(reformulate(c("group", name)), own)$p.value)
    }
  }
  shares <- svymean(~factor(group), domain)
  list(share = unname(coef(shares)), se = unname(SE(shares)),
       p = sapply(c("age", "income", "smoker", "region", "rare"), p_value, simplify = FALSE))
}
design <- function(...) svydesign(..., weights = ~weight, data = rows)
nested <- design(ids = ~psu, strata = ~stratum, nest = TRUE)
positive <- subset(nested, weight > 0)

write_json(list(
  versions = list(R = as.character(getRversion()), survey = as.character(packageVersion("survey"))),
  rows = as.list(rows),
  nested = answers(nested), two_clusters = answers(nested, "halves"),
  no_strata = answers(design(ids = ~unit)), no_psu = answers(design(ids = ~1, strata = ~stratum)),
  moments = sapply(c("age", "income"), simplify = FALSE, function(name) {
    own <- positive[!is.na(positive$variables[[name]]), ]
    unname(c(coef(svymean(reformulate(name), own)), sqrt(coef(svyvar(reformulate(name), own)))))
  }),
  covariance = unname(as.matrix(svyvar(~age + smoker + rare, positive))[, ])
), "survey.json", digits = NA, auto_unbox = TRUE, na = "null")
