"""The values that the options of `prepare` take."""

from typing import Literal, TypeAlias

Negatives: TypeAlias = Literal["keep", "zero"]
Zeros: TypeAlias = Literal["keep", "half-minimum"]
MissingRule: TypeAlias = Literal["drop", "median", "mean", "regression", "keep"]
Composition: TypeAlias = Literal["shares", "clr"]
Scaling: TypeAlias = Literal["sd", "robust"]
# What scaled a column: its mean and SD, its median and IQR, or its median and SD.
ScaledBy: TypeAlias = Literal["sd", "iqr", "median-sd"]
