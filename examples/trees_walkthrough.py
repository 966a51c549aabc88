# %% [markdown]
# # Hierarchical clustering
#
# Trees on seven points that can be checked by hand, then the choice of k, then a study of 50 sites.
# Each step stands beside the R call that it replaces. R numbers clusters from 1, and xpcluster
# from 0.

# %%
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import xpcluster as xc

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "figures")
folder.mkdir(parents=True, exist_ok=True)


def save(name: str) -> None:
    plt.savefig(folder / f"{name}.png", dpi=110)
    plt.close()


# %% [markdown]
# ## Distances
#
# A tree starts from the distances among rows. D and F are nearest, so they join first. Row names
# belong in the frame's index.
#
# ```r
# dist(points)
# ```

# %%
points = xc.datasets.seven_points()
print(xc.dist(points).square().round(2))

# %% [markdown]
# ## Four linkages
#
# The linkage says how far apart two clusters are.
#
# | Linkage | Distance between clusters | Tends to give |
# |---|---|---|
# | single | that of the nearest pair of rows | long chains |
# | complete | that of the farthest pair | compact clusters of like diameter |
# | average | the mean over all pairs | something between those two |
# | ward | the root of twice the rise in the sum of squares | round clusters of like size |
#
# The agglomerative coefficient is near 1 when rows find a partner long before the last merge.
# Single linkage adds C to D and F before A joins B; the others join A and B first.
#
# ```r
# tree <- agnes(points, method = "single")
# tree$ac
# fviz_dend(tree)
# ```

# %%
linkages = ["single", "complete", "average", "ward"]
trees = {method: xc.agnes(points, method) for method in linkages}

fig, axes = plt.subplots(1, 4, figsize=(8, 2.4), layout="constrained")
for ax, (method, tree) in zip(axes, trees.items(), strict=True):
    print(f"{method:9}{tree.coefficient:.7f}")
    xc.plot.dendrogram(tree, ax=ax).set_title(method)
save("trees-linkages")

# %% [markdown]
# ## Cut a tree
#
# Cut into k clusters, or at a height. Labels come back with the rows' names.
#
# ```r
# cutree(single, k = 5)
# cutree(average, k = 5)
# fviz_dend(single, k = 5) + fviz_dend(average, h = 2)
# ```

# %%
print(points.assign(single=trees["single"].cut(5), average=trees["average"].cut(5)))

fig, (left, right) = plt.subplots(1, 2, figsize=(7, 2.6), layout="constrained")
xc.plot.dendrogram(trees["single"], k=5, ax=left).set_title("single, k = 5")
xc.plot.dendrogram(trees["average"], h=2, ax=right).set_title("average, h = 2")
save("trees-cuts")

# %% [markdown]
# ## Divide instead of joining
#
# `diana` starts from one cluster and keeps splitting the widest. An early split is never undone,
# which here leaves E with the distant G.
#
# ```r
# fviz_dend(diana(points), k = 4)
# ```

# %%
xc.plot.dendrogram(xc.diana(points), k=4)
save("trees-diana")

# %% [markdown]
# ## How many clusters?
#
# Take 300 simulated rows in three groups, and cut Ward's tree at several k.
#
# ```r
# ward <- agnes(X, method = "ward")
# cutree(ward, k = 2:5)
# ```

# %%
X, _ = xc.datasets.simulate_exposures(300, 2, 3, separation=5, rng=11)
X = pd.DataFrame(X, columns=["x", "y"])
ward = xc.agnes(X, "ward")

xc.plot.cluster_grid(X, ward.cut([2, 3, 4, 5]))
save("trees-grid")

# %% [markdown]
# Look for an elbow in the within-cluster sum of squares, and a peak in the mean silhouette width.
# The sweep builds one tree for all its cuts.
#
# ```r
# fviz_nbclust(X, hcut, method = "wss", hc_func = "agnes", hc_method = "ward")
# fviz_nbclust(X, hcut, method = "silhouette", hc_func = "agnes", hc_method = "ward")
# ```

# %%
xc.plot.criteria(xc.choose_k(X, "ward"))
save("trees-criteria")

# %% [markdown]
# ## Silhouettes
#
# Let a be a row's mean distance to the rest of its cluster, and b its least mean distance to
# another cluster. Its width is (b - a) / max(a, b): near 1 if it is well placed, and below 0 if it
# is nearer another cluster. Five clusters split real groups, and the widths fall.
#
# ```r
# fviz_silhouette(silhouette(cutree(ward, k = 3), dist(X)))
# ```

# %%
fig, axes = plt.subplots(1, 2, figsize=(8, 3.2), layout="constrained")
for ax, k in zip(axes, [3, 5], strict=True):
    xc.plot.silhouette(xc.silhouette(X, ward.cut(k)), ax=ax)
save("trees-silhouettes")

# %% [markdown]
# ## A study of 50 sites
#
# Five simulated pollutants, at levels so unlike that the largest would decide every distance.
# Standardize, and then build the trees from the distances. Any other metric, such as Gower's, would
# go the same way.
#
# ```r
# d <- dist(scale(log(sites)))
# agnes(d, method = "ward")$ac
# ```

# %%
sites = xc.datasets.simulate_exposures(50, 5, 3, separation=1.2, cohort=True, rng=4)
sites = sites.loc[:, "lead":"pcb118"].set_axis([f"S{i:02}" for i in range(1, 51)])
Z = xc.scale(np.log(sites))
d = xc.dist(Z)
trees = {method: xc.agnes(d, method) for method in linkages}

fig, axes = plt.subplots(2, 2, figsize=(11, 5.5), layout="constrained")
for ax, (method, tree) in zip(axes.flat, trees.items(), strict=True):
    xc.plot.dendrogram(tree, ax=ax).set_title(f"{method}, coefficient {tree.coefficient:.2f}")
save("trees-sites")

# %% [markdown]
# ## Choose k, and cut
#
# `choose_k` takes one input, and both clusters and scores it. In R, unscaled data given together
# with scaled distances is clustered in one space and scored in another.
#
# ```r
# fviz_nbclust(scale(log(sites)), hcut, method = "silhouette", hc_method = "ward")
# fviz_dend(ward, k = 2) / fviz_dend(ward, k = 3)
# ```

# %%
sweep = xc.choose_k(d, "ward")
print(sweep.best)
xc.plot.criteria(sweep)
save("trees-sites-criteria")

cuts = trees["ward"].cut([2, 3])
fig, axes = plt.subplots(2, 1, figsize=(7.5, 4.6), layout="constrained")
for ax, k in zip(axes, cuts, strict=True):
    xc.plot.dendrogram(trees["ward"], cuts[k], ax=ax)
save("trees-sites-cuts")

# %% [markdown]
# ## Characterize the clusters
#
# In a biplot, sites lie in the direction of the pollutants in which they are high.
#
# ```r
# fviz_pca(prcomp(log(sites), scale. = TRUE), habillage = factor(cuts[, "3"]), repel = TRUE)
# ```

# %%
components = xc.pca(Z)
fig, axes = plt.subplots(1, 2, figsize=(11, 4.4), layout="constrained")
for ax, k in zip(axes, cuts, strict=True):
    xc.plot.biplot(components, cuts[k], ax=ax)
save("trees-biplots")

# %% [markdown]
# ## Compare linkages
#
# Other linkages give other clusters. Single linkage tends to cut off lone sites.
#
# ```r
# table(cutree(ward, k = 3), cutree(complete, k = 3))
# ```

# %%
three = pd.DataFrame({method: tree.cut(3) for method, tree in trees.items()})
print(xc.compare(three["ward"], three["complete"]))

xc.plot.cluster_grid(components, three)
save("trees-compared")

# %% [markdown]
# ## Find the doubtful sites
#
# Where two linkages place a site differently, its silhouette width says which suits it better.
#
# ```r
# fviz_silhouette(silhouette(cutree(complete, k = 3), d), label = TRUE)
# ```

# %%
fig, axes = plt.subplots(1, 2, figsize=(8, 6.4), layout="constrained")
for ax, method in zip(axes, ["complete", "ward"], strict=True):
    xc.plot.silhouette(xc.silhouette(d, three[method]), ax=ax).set_title(method, pad=14)
save("trees-doubtful")

# %% [markdown]
# ## Show the differences in real units
#
# ```r
# ggplot(long, aes(cluster, value, fill = cluster)) + geom_boxplot() +
#   scale_y_log10() + facet_wrap(~ variable, scales = "free_y")
# ```

# %%
xc.plot.boxplots(sites, three["ward"], log=True)
save("trees-boxplots")
