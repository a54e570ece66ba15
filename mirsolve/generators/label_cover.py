"""The reduction from Label Cover of Chauhan et al. (2024), appendix A.2, on instances with a planted labelling."""

from dataclasses import dataclass

import numpy as np

from mirsolve.base.arrays import Floats, Ints
from mirsolve.base.errors import InputError
from mirsolve.data.problem import Problem
from mirsolve.generators.dictatorship import dictatorship_bags, mirrored_problem

# Folding factorises a dense matrix with a column for each vertex and label.
MOST_COORDINATES = 2_000


@dataclass(frozen=True)
class LabelCover:
    """`edges` is (edges, 2) vertices, `projections` (edges, 2, labels) edge labels; `labelling` satisfies them all."""

    edges: Ints
    projections: Ints
    labelling: Ints


def label_cover(
    *, vertices: int, labels: int, edge_labels: int | None, degree: int, bags: int | None, rescale: float, seed: int
) -> Problem:
    """A dictatorship test at each vertex, folded so that only labellings that satisfy the edges can be expressed."""
    edge_labels = edge_labels or (labels + 1) // 2
    if vertices * labels > MOST_COORDINATES:
        raise InputError(f"--vertices times --labels is {vertices * labels:,}. Keep it to {MOST_COORDINATES:,}.")
    if edge_labels > labels:
        raise InputError(f"edge_labels (--edge-labels) is {edge_labels}, above labels (--labels), {labels}. Lower it.")
    if degree >= vertices or vertices * degree % 2:
        raise InputError(
            f"No graph has {vertices} vertices of degree {degree}. Keep --degree below --vertices, and either even."
        )
    rng = np.random.default_rng(seed)
    owners, signs, bag_labels = dictatorship_bags(vertices, labels, bags, rng)
    cover = planted_cover(vertices, labels, edge_labels, degree, rng)
    basis = folding_basis(cover, rng)
    vectors = np.empty((len(signs), basis.shape[2]))
    for vertex in range(vertices):
        vectors[owners == vertex] = signs[owners == vertex] @ basis[vertex]
    # Folding can make two vectors equal. In a random basis, a few coordinates tell all others apart.
    keys = np.rint(vectors[:, :4] * 1e7).astype(np.int64)
    coefficients = basis[np.arange(vertices), cover.labelling].sum(axis=0)
    return mirrored_problem(vectors, keys, bag_labels, coefficients, rescale, rng)


def planted_cover(vertices: int, labels: int, edge_labels: int, degree: int, rng: np.random.Generator) -> LabelCover:
    """Random balanced projections on a connected regular graph, made to agree on a random labelling."""
    edges = _regular_graph(vertices, degree, rng)
    labelling = rng.integers(labels, size=vertices)
    projections = rng.permuted(np.tile(np.arange(labels) % edge_labels, (len(edges), 2, 1)), axis=2)
    images = np.take_along_axis(projections, labelling[edges][:, :, None], axis=2)
    projections[:, 1] = (projections[:, 1] + images[:, 0] - images[:, 1]) % edge_labels
    return LabelCover(edges, projections, labelling)


def folding_basis(cover: LabelCover, rng: np.random.Generator) -> Floats:
    """(vertices, labels, dimension): an orthonormal basis of the vectors that meet the paper's equation 19.

    Those are the vectors whose two ends of an edge have equal sums over the labels that project to each edge label.
    """
    vertices, labels = len(cover.labelling), cover.projections.shape[2]
    constraints = np.zeros((len(cover.edges), cover.projections.max() + 1, vertices, labels))
    edge_numbers = np.arange(len(cover.edges))[:, None]
    for end, sign in enumerate((1, -1)):
        constraints[edge_numbers, cover.projections[:, end], cover.edges[:, [end]], np.arange(labels)] = sign
    _, singular_values, directions = np.linalg.svd(constraints.reshape(-1, vertices * labels), full_matrices=False)
    forbidden = directions[singular_values > 1e-9]
    # A factorisation's own null basis differs between machines. This one depends only on the subspace and the seed.
    spanning = rng.standard_normal((vertices * labels, vertices * labels - len(forbidden)))
    basis, triangle = np.linalg.qr(spanning - forbidden.T @ (forbidden @ spanning))
    return (basis * np.sign(np.diag(triangle))).reshape(vertices, labels, -1)


def _regular_graph(vertices: int, degree: int, rng: np.random.Generator) -> Ints:
    """A ring, which keeps the graph connected, and chords mixed by exchanging their ends."""

    def edges_of(steps: list[int]) -> set[frozenset[int]]:
        return {frozenset((vertex, (vertex + step) % vertices)) for step in steps for vertex in range(vertices)}

    ring = edges_of([1])
    chords = sorted(map(sorted, edges_of([*range(2, degree // 2 + 1), *[vertices // 2] * (degree % 2)])))
    present = ring | set(map(frozenset, chords))
    for _ in range(10 * len(chords)):
        first, second = rng.choice(len(chords), 2, replace=False)
        (a, b), (c, d) = chords[first], rng.permutation(chords[second]).tolist()
        exchanged = {frozenset((a, c)), frozenset((b, d))}
        if len({a, b, c, d}) == 4 and present.isdisjoint(exchanged):
            present ^= exchanged | {frozenset((a, b)), frozenset((c, d))}
            chords[first], chords[second] = [a, c], [b, d]
    return np.array(sorted(map(sorted, present)))
