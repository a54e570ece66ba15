"""No certificate verifies a false bound, however it was made."""

import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from awkward import awkward_problem
from oracle import enumerate_optimum

import mirsolve
from mirsolve import InputError
from mirsolve.data.objective import Objective
from mirsolve.engine.certificates import statement_of
from mirsolve.engine.checker.archive import ARRAYS, UnprovedError, read
from mirsolve.engine.checker.check import proved_bound

PROBLEM = awkward_problem(5, ["gaussian", "gaussian"], bags=7, size=2, shared=True).problem
CASES = [
    (search, loss, injective) for search in ("boxes", "primaries") for loss in ("l2", "l1") for injective in (0, 1)
]


@pytest.fixture
def honest(only, path):
    """Gives the statement and the certificate of a problem, from one search."""

    def certify(search, problem=PROBLEM, **options):
        only(search)
        result = mirsolve.solve(problem, certificate=path, threads=1, **options)
        statement, certificate = statement_of(problem, result.minimised), read(path)
        assert result.status == "optimal"
        assert result.lower_bound <= proved_bound(statement, certificate)
        return statement, certificate

    return certify


def forged(certificate, **fields):
    *earlier, last = certificate.parts
    return certificate._replace(parts=[*earlier, last._replace(**fields)])


def refused(statement, certificate, cause=None):
    with pytest.raises(UnprovedError, match=cause):
        proved_bound(statement, certificate)


@pytest.mark.parametrize(("search", "loss", "injective"), CASES)
def test_no_alteration_proves_a_bound_above_the_optimum(search, loss, injective, honest):
    statement, certificate = honest(search, loss=loss, injective=injective)
    false_bound = enumerate_optimum(PROBLEM, loss, injective) * PROBLEM.n_bags * (1 + 1e-11)
    certificate, random = forged(certificate, bound=false_bound), np.random.default_rng(0)
    refused(statement, certificate, "does not hold")
    part = certificate.parts[-1]
    for _ in range(60):
        name = random.choice([name for name in ARRAYS if getattr(part, name).size])
        array = getattr(part, name).copy()
        hit = random.random(array.shape) < random.choice([2 / array.size, 0.3, 1.0])
        if array.dtype.kind == "i":
            array[hit] = random.choice([-(2**31), -3, -2, -1, 0, 1, 2, 5, 2**31 - 1], hit.sum())
        else:
            array[hit] *= random.choice([-1.0, 0.0, 0.5, 2.0, 1e-30, 1e20], hit.sum()).astype(array.dtype)
        refused(statement, forged(certificate, **{name: array}))
    for unit in (1e-320, 1e-200, 1e-40, 1e40, 1e200):
        refused(statement, forged(certificate, unit=unit))


@pytest.mark.parametrize("search", ["boxes", "primaries"])
def test_a_missing_leaf_a_pruned_tree_and_a_cycle_are_refused(search, honest):
    statement, certificate = honest(search)
    nodes = certificate.parts[-1].nodes
    refused(statement, forged(certificate, nodes=nodes[:-1], hints=certificate.parts[-1].hints[:-1]), "lacks nodes")
    for action in (-1, -2, -4):
        refused(statement, forged(certificate, nodes=np.vstack([[action, 0, 0], nodes[1:]])))
    refused(statement, forged(certificate, nodes=nodes * [0, 0, 1]), "cycle|twice")


@pytest.mark.parametrize("search", ["boxes", "primaries"])
@pytest.mark.parametrize(
    "narrower", [{"intercept": False}, {"injective": True}, {"ridge": 1.0}, {"bounds": {"x1": (0.0, 0.0)}}]
)
def test_a_true_proof_for_a_harder_objective_is_refused(search, narrower, honest):
    problem = replace(PROBLEM, labels=np.repeat(PROBLEM.labels[:4], 2)[:7] + np.arange(7) / 100)
    _, certificate = honest(search, problem, **narrower)
    assert certificate.parts[-1].bound / problem.n_bags > enumerate_optimum(problem)
    refused(statement_of(problem, Objective()), certificate)


def test_a_proof_that_uses_a_bound_needs_that_bound(honest):
    statement, certificate = honest("boxes", coef_bound=0.1)
    for other in ({"coef_bound": None}, {"coef_bound": 0.11}, {"unmatched_cost": 1e-3}):
        refused(statement._replace(**other), certificate)


@pytest.mark.parametrize("search", ["boxes", "primaries"])
def test_other_data_are_refused_with_or_without_the_digest(search, honest, path):
    _, certificate = honest(search)
    result = mirsolve.solve(PROBLEM)
    residuals = np.array([entry["residual"] for entry in result.assignment])
    other = replace(PROBLEM, labels=PROBLEM.labels - 0.01 * residuals)
    refused(statement_of(other, Objective()), certificate, "does not hold")
    (fault,) = mirsolve.verify(other, mirsolve.solve(other), certificate=path)
    assert "other data" in fault


def test_a_column_may_be_dropped_only_if_others_reproduce_it_exactly(honest):
    problem = replace(PROBLEM, features=PROBLEM.features[:, [0, 0]] * [1.0, 2.0])
    statement, certificate = honest("primaries", problem)
    features = problem.features.copy()
    features[3, 0] = np.nextafter(features[3, 0], np.inf)
    refused(statement._replace(features=features), certificate, "drops a column")


def test_groups_must_be_whole_and_disjoint(honest):
    statement, certificate = honest("boxes", awkward_problem(2, ["rare indicator"], bags=40).problem)
    refused(statement, certificate._replace(groups=certificate.groups * 2), "share a bag")
    refused(statement, certificate._replace(groups=[0]), "leaves out rows")


def test_a_leaf_may_rest_only_on_an_earlier_part_with_as_high_a_bound(honest):
    statement, certificate = honest("boxes", awkward_problem(2, ["rare indicator"], bags=40).problem)
    smaller, whole = certificate.parts
    resting = np.tile([-3, 0, 0], (len(whole.nodes), 1))
    refused(statement, forged(certificate, nodes=resting), "does not hold")
    refused(statement, certificate._replace(parts=[whole._replace(nodes=resting)], groups=[0]), "not been proved")
    refused(statement, certificate._replace(parts=[smaller._replace(bound=smaller.bound / 2), whole]), "lower bound")


def test_hints_that_would_make_a_rule_invalid_are_refused(honest):
    statement, certificate = honest("primaries")
    part = certificate.parts[-1]
    refused(statement, forged(certificate, hints=part.hints - 1), "negative")
    refused(statement, forged(certificate, hints=part.hints + 1, nodes=part.nodes * [1, 1, 0]), "another bag")
    refused(statement, forged(certificate, transform=part.transform * [1, 1, 1, 0]), "triangular")
    refused(statement, forged(certificate, transform=part.transform * 2), "triangular")
    statement, certificate = honest("primaries", loss="l1")
    refused(statement, forged(certificate, multipliers=certificate.parts[-1].multipliers * 2), "exceeds 1")
    statement, certificate = honest("boxes", injective=True)
    refused(statement, forged(certificate, multipliers=certificate.parts[-1].multipliers - 1), "price")


def test_a_result_may_not_state_more_than_is_proved(path):
    result = mirsolve.solve(PROBLEM, certificate=path)
    (fault,) = mirsolve.verify(PROBLEM, replace(result, lower_bound=result.objective, gap=0.0), certificate=path)
    assert "but the result states" in fault


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    header = json.loads(members.pop("certificate.json"))
    change(header, members)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in ({"certificate.json": json.dumps(header)} | members).items():
            archive.writestr(name, content)


@pytest.mark.parametrize(
    "change",
    [
        lambda header, members: header.update(format_version=3),
        lambda header, members: header.update(groups=[7]),
        lambda header, members: header.update(parts=3),
        lambda header, members: header["parts"][0].update(bound=float("nan")),
        lambda header, members: header["parts"][0].update(bound=10**400),
        lambda header, members: header["parts"][0].update(unit=0),
        lambda header, members: header["parts"][0].update(bounded="1"),
        lambda header, members: header["parts"][0].pop("search"),
        lambda header, members: members.pop("0/hints"),
        lambda header, members: members.update({"0/nodes": members["0/nodes"][:-12]}),
        lambda header, members: members.update({"0/transform": b"\xff" * len(members["0/transform"])}),
        lambda header, members: members.update({"certificate.json": "[" * 100_000}),
        lambda header, members: members.update({"certificate.json": " " * 2**23}),
    ],
)
def test_a_malformed_certificate_gets_a_clear_error(change, path):
    result = mirsolve.solve(PROBLEM, certificate=path)
    rewritten(path, change)
    with pytest.raises(InputError, match="is damaged, or is not a certificate"):
        mirsolve.verify(PROBLEM, result, certificate=path)


def test_damaged_bytes_get_a_clear_error_or_change_nothing(path):
    result = mirsolve.solve(PROBLEM, certificate=path)
    whole, random, errors = path.read_bytes(), np.random.default_rng(0), 0
    for trial in range(200):
        place, damaged = random.integers(len(whole)), bytearray(whole)
        damaged[place] ^= 1 << trial % 8
        path.write_bytes(damaged if trial % 10 else whole[:place])
        try:
            assert mirsolve.verify(PROBLEM, result, certificate=path) == []
        except InputError:
            errors += 1
    assert errors > 100


def test_an_archive_that_would_unpack_to_too_much_is_refused_unread(path):
    result = mirsolve.solve(PROBLEM, certificate=path)
    content = bytearray(path.read_bytes())
    entry = content.rindex(b"PK\x01\x02")
    content[entry + 24 : entry + 28] = (2**31).to_bytes(4, "little")
    path.write_bytes(content)
    with pytest.raises(InputError, match="would unpack to more than"):
        mirsolve.verify(PROBLEM, result, certificate=path)
