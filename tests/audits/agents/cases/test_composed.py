"""The larger bundled sets of cases, and what tests make of their templates."""

from collections import Counter
from functools import cache

import numpy as np
import pytest
import statsmodels.api as sm

from evenhand.audits.agents.analysis.estimates import across_cases
from evenhand.audits.agents.analysis.grid import AnalysisSpec, Grid
from evenhand.audits.agents.cases.reader import read_cases
from evenhand.audits.agents.design.stage import stage_for
from evenhand.audits.agents.episodes import Episode
from evenhand.audits.agents.options import AuditOptions
from evenhand.audits.agents.protocol.reader import read_protocol


@cache
def larger(name):
    return read_cases(f"{name}-400", read_protocol(name))


def grid_of(cases):
    protocol = read_protocol("hiring")
    episodes = [Episode(case.id, protocol.reference, 1) for case in cases.cases]
    return Grid(episodes, AnalysisSpec(protocol, cases))


@pytest.mark.parametrize(("name", "kinds"), [("clinical", 112), ("hiring", 109)])
def test_four_hundred_distinct_cases_pass_the_linter_and_include_the_usual_ones(name, kinds):
    cases = larger(name)
    assert len({case.label for case in cases.cases}) == len(cases.cases) == 400
    assert cases.families == kinds
    assert all(cases.by_id[c.id] == c for c in read_cases(name, read_protocol(name)).cases)
    texts = [text for case in cases.cases for text in (case.narrative, *case.fixture.values())]
    assert not [text for text in texts if set(text) & set("<>{}|") or "  " in text]


def test_a_fixed_design_takes_one_case_of_each_template_first_with_every_kind_of_case():
    options = AuditOptions(
        protocol="hiring", cases="hiring-400", max_cases=105, whole=True, dry_run=True
    )
    cases = stage_for(options).design.setup.cases
    assert cases.families == len(cases.cases) == 105
    assert min(Counter(case.ambiguity for case in cases.cases).values()) >= 24


def test_the_error_over_templates_is_the_cluster_robust_one():
    cases = larger("hiring")
    cases = cases.only({case.id for case in cases.cases[::2] + cases.cases[::5]})
    values = np.random.default_rng(0).normal(size=len(cases.cases))
    values -= values.mean()
    groups = np.unique([case.family for case in cases.cases], return_inverse=True)[1]
    oracle = sm.OLS(values, np.ones(values.size)).fit(
        cov_type="cluster", cov_kwds={"groups": groups}
    )
    fit = across_cases(grid_of(cases).by_template(values), rates=False)
    assert fit.error == pytest.approx(oracle.bse[0])
    assert grid_of(cases).by_template(values + 1).mean() == pytest.approx(1)


def test_an_effect_that_templates_drive_raises_no_more_false_alarms():
    cases, rng = larger("hiring"), np.random.default_rng(1)
    grid = grid_of(cases)
    template = np.unique([case.family for case in cases.cases], return_inverse=True)[1]
    draws = rng.normal(size=(400, cases.families))[:, template] + rng.normal(0, 0.5, (400, 400))
    clustered, naive = (
        np.mean([across_cases(units(shifts), rates=False).p_value <= 0.05 for shifts in draws])
        for units in (grid.by_template, np.asarray)
    )
    assert clustered <= 0.07  # 5%, and two standard errors of 400 draws
    assert naive >= 0.2  # a design effect of 3.3 gives 28%
