"""The one step from a table of rows to bags. Every file format and `Problem.from_frame` pass through it."""

from mirsolve.data.tables.bags import problem_fields
from mirsolve.data.tables.features import encode_features, feature_matrix
from mirsolve.data.tables.table import Table

__all__ = ["Table", "encode_features", "feature_matrix", "problem_fields"]
