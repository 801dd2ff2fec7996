"""Studies as they are designed: sessions, subgroups, and gaps that stay local."""

import json

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from helpers import (
    CUE,
    TINY,
    case,
    checked,
    configure,
    cue_events,
    needs_data,
    one,
    read_tsv,
    run,
    table,
    tiny_run,
    write_tsv,
)

from pipeline.bids.scan import Dataset
from pipeline.bids.tables import select_rows
from pipeline.checks.study import check_study
from pipeline.config.imaging import Glm
from pipeline.config.load import load_config
from pipeline.design.conditions import describe
from pipeline.design.events import RunEvents
from pipeline.design.spanning import pieces_of
from regressors.errors import InputError


def test_a_contrast_spans_sessions_in_one_unit(root, rng):
    """The drug doubles the response per unit. Its session differs, and so does the spread."""
    for number in range(1, 5):
        drugs = ["drug", "placebo"][:: (-1) ** number]
        for session, drug in zip(("early", "late"), drugs, strict=True):
            for count in (1, 2)[: 1 + (drug == "drug")]:
                events = cue_events(rng)
                events["value"] *= 3 if drug == "drug" else 1
                stem = f"sub-0{number}_ses-{session}_task-custom_run-{count}"
                tiny_run(root, stem, rng, events, effect=1.0 + (drug == "drug"), noise=0.05)
        sessions = pd.DataFrame({"session_id": ["ses-early", "ses-late"], "pill": drugs})
        write_tsv(root / f"sub-0{number}" / f"sub-0{number}_sessions.tsv", sessions)
    glm = {
        "conditions": {
            x: {"where": {"pill": x}, "modulators": "value"} for x in ("drug", "placebo")
        },
        "contrasts": {"change": {"drug_x_value": 1, "placebo_x_value": -1}},
    }
    run(config := configure(root, **TINY | {"glms": {"main": glm}}), "report", "export")
    found = table(config, "participant_effects").pivot_table(
        ["effect", "per_unit"], ["participant_id", "roi"], "contrast"
    )
    np.testing.assert_allclose(found["per_unit", "change"], 1, atol=0.05)
    np.testing.assert_allclose(
        found["effect", "drug_x_value"] / found["effect", "placebo_x_value"], 2, rtol=0.1
    )

    def variance(contrast):
        return nib.load(
            one(config.output_dir / "sub-01", f"*-{contrast}_stat-variance*")
        ).get_fdata()

    np.testing.assert_allclose(
        variance("change"), variance("drugXValue") + variance("placeboXValue"), rtol=1e-5
    )
    batch = one(config.output_dir, "sub-01*batch.m").read_text()
    weights = np.array(batch.split("'change'")[1].split("[")[1].split("]")[0].split(), float)
    assert (weights[weights > 0].sum(), weights[weights < 0].sum()) == pytest.approx((1, -1))
    second = one(config.output_dir / "export/fsl/sub-01", "change.fsf").read_text().splitlines()
    ones = {
        line.split()[1]
        for line in second
        if line.endswith(" 1") and ("evg" in line or "con_real1" in line)
    }
    assert ones == {
        f"fmri({x})" for x in ("evg1.2", "evg2.1", "evg3.1", "con_real1.1", "con_real1.2")
    }


def test_sessions_share_a_unit_whatever_else_has_the_signal(rng):
    table = cue_events(rng).assign(trial_type=["cue", "feedback"] * 10, event_status="ok")
    runs = [
        RunEvents(x, table.assign(value=table["value"] * k), variables={"ses": x})
        for x, k in (("a", 1), ("b", 3))
    ]
    conditions = {
        x: {"where": {"trial_type": "cue", "ses": x}, "modulators": "value"} for x in "ab"
    }
    conditions["feedback"] = {"where": {"trial_type": "feedback"}, "covariates": "value"}
    units = describe("main", Glm(conditions=conditions), runs)[0].units
    assert units["a_x_value"] == units["b_x_value"] != units["feedback_x_value"]


def test_one_table_of_sessions_for_everyone(root, rng):
    for stem in ("sub-01_ses-1", "sub-02_ses-1", "sub-02_ses-2"):
        tiny_run(root, f"{stem}_task-custom", rng)
    rows = {"participant_id": ["sub-01", "sub-02"], "session_id": "ses-1", "pill": ["a", "b"]}
    write_tsv(root / "sessions.tsv", pd.DataFrame(rows))
    entries = check_study(Dataset(configure(root, **TINY)))
    assert [run.variables["pill"] for entry in entries for run in entry.runs] == ["a", "b", None]


def test_a_misspelt_subgroup_is_refused(tiny):
    people = {"participant_id": ["01", "02", "03", "04"], "group": ["ill", "ill", "well", "well"]}
    write_tsv(tiny / "participants.tsv", pd.DataFrame(people))
    group = {"designs": {"some": {"where": {"group": ["ill", "wel"]}}}}
    with pytest.raises(InputError, match="selects the group 'wel'"):
        checked(configure(tiny, **TINY | {"group": group}))


def test_pieces_are_the_columns_that_share_runs():
    weights = {"a2": 1, "b2": -1, "a1": -1, "b1": 1}
    assert pieces_of(weights, [{"a1", "b1"}, {"a2", "b2"}, {"a2"}]) == [
        {"a2": 1, "b2": -1},
        {"a1": -1, "b1": 1},
    ]
    assert pieces_of(weights, [{"a1", "b1"}, {"a2"}]) == []
    assert pieces_of(weights, [set(weights), {"a2"}]) == [weights]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["> 1"], [1, 2]),
        ([">= 1", "< 3"], [0, 1]),
        (["!= n/a"], [0, 1, 2]),
        (["1", "2", "!= 2"], [0]),
        (["n/a"], [3]),
    ],
)
def test_where_compares(values, expected):
    rows = select_rows(
        pd.DataFrame({"x": ["1", "2.0", "3", None]}, dtype=object), {"x": values}, ""
    )
    assert np.flatnonzero(rows).tolist() == expected


def test_null_can_be_a_trial_type(tmp_path):
    def where(text):
        (path := tmp_path / "config.yaml").write_text(
            f"glms: {{main: {{conditions: {{choice: {{where: {text}}}}}}}}}"
        )
        return load_config([path], {"template": "bandit"}).glms["main"].conditions["choice"].where

    assert where('{trial_type: "null", event_status: null}') == {"trial_type": ["null"]}
    with pytest.raises(InputError, match='write "null" in quotes'):
        where("{kind: null}")


def test_subgroups_labels_and_phenotypes(root, rng):
    labels = [f"sub-0{number}" for number in range(1, 9)]
    for label, effect in zip(labels, [1, 1, 3, 3, 3, 0, 0, 0], strict=True):
        tiny_run(root, f"{label}_task-custom", rng, effect=effect, noise=0.2)
    people = pd.DataFrame(
        {"participant_id": [*labels, "sub-09"], "site": [1, 1, 2, 2, 2, 3, 3, 3, 3]}
    )
    write_tsv(root / "participants.tsv", people)
    scores = pd.DataFrame({"participant_id": labels[1:], "score": range(7)})
    write_tsv(root / "phenotype" / "mood.tsv", scores)
    designs = {
        "two": {"where": {"site": 2}},
        "sites": {"test": "site", "labels": "site", "where": {"site": "< 3"}},
        "mood": {"test": "score"},
    }
    glms = {"main": TINY["glms"]["main"] | {"scale": "none"}}
    run(
        config := configure(
            root, **TINY | {"glms": glms, "group": {"designs": designs, "permutations": 50}}
        ),
        "group",
    )
    found = table(config, "roi_effects").query("roi == 'west'").set_index("design")
    assert found["n"].to_dict() == {"mean": 8, "two": 3, "sites": 5, "mood": 7}
    assert table(config, "maps").set_index("design")["n"].to_dict() == found["n"].to_dict()
    assert found["mean"][["two", "sites"]].tolist() == pytest.approx([3, 2], abs=0.1)
    assert (found["tested"]["sites"], found["note"]["mood"]) == (
        "site: 2 − 1",
        "no score for sub-01",
    )
    assert "sub-09, without a folder" in (config.output_dir / "group/inventory.json").read_text()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            {"glms": {"main": {"conditions": {"cue": {"where": {"trial_type": "ceu"}}}}}},
            "'ceu', which no event has",
        ),
        (
            {"glms": {"main": {"contrasts": {"x": {"ceu": 1}}}}},
            "No participant has the events for x",
        ),
        (
            {"glms": {"main": {"conditions": {"cue": CUE | {"duration": "lenght"}}}}},
            "no column 'lenght'.*3 more times",
        ),
        (
            {"ppis": {"p": {"seed": "west", "modulators": "value", "peak": {"contrast": "vlaue"}}}},
            "the contrast vlaue",
        ),
    ],
)
def test_one_mistake_is_one_problem(tiny, settings, message):
    with pytest.raises(InputError, match=f"(?s)^1 problem.*{message}"):
        checked(configure(tiny, **TINY | settings))


@needs_data
@pytest.mark.parametrize(
    ("name", "contrasts"),
    [
        ("columns-differ-by-case", {"a": 1, "b": 1}),
        ("cs-plus-minus", {"cs_plus": 1, "cs_minus": 1}),
        ("participant-lacks-condition", {"hitVsFix": 2, "errorVsHit": 1}),
        ("pre-post", {"change": 1}),
        ("rt-missing-in-run", {"rt": 1}),
    ],
)
def test_who_has_which_contrast(tmp_path, name, contrasts):
    run(config := case(name, tmp_path), "first_level", "export")
    made = [
        x
        for path in config.output_dir.glob("sub-*/func/*effects.json")
        for _, x in json.loads(path.read_text())["Maps"]
    ]
    assert {x: made.count(x) for x in made} == contrasts


@needs_data
@pytest.mark.parametrize(
    ("name", "runs"), [("sessions-no-model", 2), ("stub-events", 1), ("header-tr-1", 1)]
)
def test_no_needless_refusal(tmp_path, name, runs):
    found = checked(case(name, tmp_path))
    assert (found["use"] == "imaging").sum() == runs
    assert set(found["tr"].dropna()) == {2}


@needs_data
def test_a_missing_covariate_costs_one_design(tmp_path):
    run(config := case("covariate-gap", tmp_path), "group_tables")
    assert table(config, "roi_effects").groupby("design")["n"].max().to_dict() == {
        "mean": 6,
        "adjusted": 5,
    }


@needs_data
def test_sparse_scans_are_sampled_when_they_are_taken(tmp_path):
    run(config := case("sparse-delaytime", tmp_path), "first_level")
    assert table(config, "inventory")["start_time"].tolist() == [1]
    assert read_tsv(one(config.output_dir, "*effects.tsv"))["effect"].item() == pytest.approx(
        1, abs=0.03
    )


@needs_data
def test_an_interpolated_atlas_is_refused(tmp_path):
    with pytest.raises(InputError, match="values between its labels"):
        checked(case("interpolated-atlas", tmp_path))


@needs_data
def test_confounds_by_pattern(tmp_path):
    run(config := case("motion-outlier-columns", tmp_path), "first_level")
    spikes = [
        list(read_tsv(x).filter(like="spike"))
        for x in sorted(config.output_dir.rglob("*design.tsv"))
    ]
    assert spikes == [["spike_0000", "spike_0040"], ["spike_0007"]]
