"""BIDS and fMRIPrep folders as they are found."""

import json
import os
import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from helpers import (
    AFFINE,
    CUE,
    DATA,
    FIXED,
    SPACE,
    TINY,
    checked,
    configure,
    contents,
    cue_events,
    edit_json,
    needs_data,
    one,
    read_tsv,
    run,
    table,
    tiny_run,
    write_tsv,
)

from pipeline.bids.bold import find_scan
from pipeline.bids.confounds import read_confounds
from pipeline.bids.runs import find_runs
from pipeline.bids.scan import Dataset
from pipeline.config.schema import Confounds
from regressors.errors import InputError

STEM = "sub-01_task-custom_run-1"
REAL = DATA / "fmriprep"


def inventory(root, **settings):
    return checked(configure(root, **{**TINY, **settings}))


def scan_of(root, entities, **settings):
    config = configure(root, task=entities["task"], **settings)
    return find_scan(config, Dataset(config).scans("01"), entities, [])


def rename(folder, old, new, pattern="*"):
    for path in list(folder.rglob(pattern)):
        if path.is_file():
            path.rename(path.with_name(path.name.replace(old, new)))


def order(root, **settings):
    config = configure(root, **TINY, **settings, model="learner")
    return [
        source.name.replace("sub-01_", "").replace("task-custom_", "")
        for source in find_runs(config, Dataset(config).events("01"))
    ]


def test_runs_go_in_numeric_order(root, rng):
    for ses, number in [(10, 1), (2, 10), (2, 2)]:
        tiny_run(root, f"sub-01_ses-{ses}_task-custom_run-{number}", rng)
    assert order(root) == ["ses-2_run-2", "ses-2_run-10", "ses-10_run-1"]
    run(config := configure(root, **TINY), "first_level")
    assert len(list(config.output_dir.glob("sub-01/ses-*/func/*design.tsv"))) == 3
    assert inventory(root, select={"ses": "2"})["use"].tolist() == [
        "imaging",
        "imaging",
        "behaviour",
    ]


@pytest.mark.parametrize(
    "pattern", ["sub-01_ses-{}_task-custom_run-1", "sub-01_task-custom_acq-{}_run-1"]
)
def test_an_order_is_never_guessed_from_words(root, rng, pattern):
    key = "ses" if "ses" in pattern else "acq"
    for label in ("pre", "post"):
        tiny_run(root, pattern.format(label), rng)
    with pytest.raises(InputError, match=f"events.order.{key}"):
        order(root)
    assert order(root, events={"order": {key: ["pre", "post"]}}) == [
        f"{key}-pre_run-1",
        f"{key}-post_run-1",
    ]
    scans = {
        "filename": [f"func/{pattern.format(x)}_bold.nii.gz" for x in ("pre", "post")],
        "acq_time": ["2020-02-01T10:00:00", "2020-01-01T10:00:00"],
    }
    write_tsv(root / "sub-01" / "sub-01_scans.tsv", pd.DataFrame(scans))
    assert order(root) == [f"{key}-post_run-1", f"{key}-pre_run-1"]


@pytest.mark.parametrize(
    ("folder", "old", "new", "pattern"),
    [
        ("sub-01", "run-1", "run-01", "*"),
        (".", "_run-1", "", "*"),
        ("derivatives", SPACE, f"{SPACE}_cohort-1_res-2", "*"),
        ("derivatives", "timeseries", "regressors", "*"),
        ("derivatives", "run-1", "run-1_echo-2", "*bold*"),
        ("derivatives", SPACE, "space-MNI152NLin6Asym", "*"),
    ],
)
def test_files_are_paired(root, rng, folder, old, new, pattern):
    tiny_run(root, STEM, rng, confounds=pd.DataFrame({"csf": rng.normal(size=110)}))
    rename(root / folder, old, new, pattern)
    assert inventory(root, confounds={"presets": [], "columns": "csf"})["use"].tolist() == [
        "imaging"
    ]


def test_nested_output_inherited_sidecars_and_events(root, rng):
    for number in (1, 2):
        tiny_run(root, f"sub-01_task-custom_run-{number}", rng)
    folder = root / "derivatives" / "fmriprep"
    one(folder, "*run-1*bold.json").unlink()
    one(folder, "*run-2*bold.json").write_text('{"StartTime": 0.9}')
    (folder / "task-custom_bold.json").write_text(
        '{"RepetitionTime": 2, "SliceTimingCorrected": true, "StartTime": 0.3}'
    )
    one(root, "*run-2_events.tsv").rename(root / "task-custom_events.tsv")
    found = inventory(root, fmriprep_dir=root / "derivatives")
    assert found["start_time"].tolist() == [0.3, 0.9]
    assert found["events"][1].endswith("bids/task-custom_events.tsv")


@pytest.mark.parametrize(("corrected", "assumed"), [(False, False), (None, True)])
def test_without_slice_timing_volumes_stand_for_mid_tr(root, rng, corrected, assumed):
    tiny_run(root, STEM, rng)
    edit_json(one(root, "*bold.json"), SliceTimingCorrected=corrected)
    run(config := configure(root, **TINY), "report")
    assert table(config, "inventory")["start_time"].tolist() == [1.0]
    assert (
        "mid-TR sampling was assumed" in (config.output_dir / "report.html").read_text()
    ) == assumed


def lay_out(root, listing):
    for line in listing.read_text().split():
        (path := root / "derivatives" / "fmriprep" / line).parent.mkdir(parents=True, exist_ok=True)
        path.touch()


@needs_data
def test_real_listings(root):
    lay_out(root, REAL / "v23.2.0_ds001607_minimal" / "sub-01_file_listing.txt")
    with pytest.raises(InputError, match="--level minimal"):
        scan_of(root, {"sub": "01", "task": "learn"})

    lay_out(root, REAL / "v21.0.1_ds000001" / "sub-01_file_listing.txt")
    entities = {"sub": "01", "task": "balloonanalogrisktask", "run": "01"}
    for select, chosen in (({}, f"{SPACE}_res-2"), ({"space": "T1w"}, "space-T1w")):
        with pytest.raises(InputError, match=f"run-1_{chosen}_desc-preproc_bold.nii.gz is empty"):
            scan_of(root, entities, select=select)
    for path in root.rglob("*preproc_bold.nii.gz"):
        path.unlink()
    with pytest.raises(InputError, match="only surface data"):
        scan_of(root, entities)


def test_several_resolutions_are_listed(root, rng):
    for res in (1, 2):
        tiny_run(root, STEM, rng, space=f"{SPACE}_res-{res}")
    with pytest.raises(InputError, match=r"(?s)res-1_desc.*res-2_desc"):
        inventory(root)
    assert "res-2" in inventory(root, select={"res": "02"})["bold"][0]


@needs_data
@pytest.mark.parametrize(
    "name",
    [
        "test_desc-confounds_regressors",
        "test-v21_desc-confounds_timeseries",
        "no_nonsteady_desc-confounds_regressors",
    ],
)
def test_real_confounds(name):
    path = REAL / "nilearn_confounds" / f"{name}.tsv"
    raw = read_tsv(path)
    found, mean_fd = read_confounds(path, Confounds(), 30)
    assert found.shape == (30, 14 + raw.filter(like="non_steady").shape[1])
    np.testing.assert_allclose(found.iloc[:, :14], raw[found.columns[:14]].fillna(0))
    assert mean_fd == pytest.approx(raw["framewise_displacement"].mean())
    scrubbed, _ = read_confounds(path, Confounds(presets=["motion24"], scrub_fd=mean_fd), 30)
    flagged = (raw["framewise_displacement"] > mean_fd) | raw.filter(like="non_steady").any(axis=1)
    assert scrubbed.shape[1] == 24 + flagged.sum()


@needs_data
def test_compcor_goes_by_the_sidecar_and_brings_its_own_cosines(root, rng):
    source = REAL / "v20.1.0_ds000005" / "derivatives" / "fmriprep" / "sub-01" / "func"
    bold = tiny_run(root, STEM, rng, n=240)
    for path in source.glob("*regressors*"):
        shutil.copyfile(path, bold.with_name(f"{STEM}_desc-confounds_regressors{path.suffix}"))
    confounds = {"presets": ["compcor"], "compcor_masks": ["WM", "CSF"], "compcor_components": 3}
    run(config := configure(root, **{**TINY, "confounds": confounds}), "export", "first_level")
    design, about = (
        read_tsv(one(config.output_dir, "*design.tsv")),
        json.loads(one(source, "*regressors.json").read_text()),
    )
    assert [about[name]["Mask"] for name in design.filter(like="comp_cor")] == ["WM"] * 3 + [
        "CSF"
    ] * 3
    assert (design.filter(like="cosine").shape[1], design.filter(like="drift").shape[1]) == (6, 0)
    assert "hpf = Inf" in one(config.output_dir, "*batch.m").read_text()


def test_every_problem_is_reported_at_once(tiny, rng):
    def of(pattern):
        return one(tiny, pattern)

    edit_json(of("sub-01*run-1*bold.json"), RepetitionTime=2.5)
    (link := of("sub-01*run-2*bold.nii.gz")).unlink()
    link.symlink_to("../../.git/annex/objects/absent")
    for number, csf in ((1, np.ones(100)), (2, np.r_[1, np.nan, np.ones(108)])):
        write_tsv(
            of(f"sub-02*run-{number}*bold.json").with_name(
                f"sub-02_task-custom_run-{number}_desc-confounds_timeseries.tsv"
            ),
            pd.DataFrame({"csf": csf}),
        )
    nib.Nifti1Image(np.ones((8, 8, 5), "u1"), AFFINE).to_filename(of("sub-03*run-1*mask.nii.gz"))
    for stem in (
        "sub-03_task-custom_run-1",
        "sub-01_task-custom_run-1",
        "sub-01_task-custom_run-2",
    ):
        write_tsv(
            of(f"{stem}*bold.json").with_name(f"{stem}_desc-confounds_timeseries.tsv"),
            pd.DataFrame({"csf": np.ones(110)}),
        )
    with pytest.raises(InputError) as caught:
        inventory(tiny, confounds={"presets": [], "columns": "csf"})
    for message in (
        "TR of 2 s, the sidecar 2.5 s",
        "datalad get",
        "bold.nii.gz has 110 volumes",
        "line 3: csf is n/a",
        "8×8×5 voxels",
        "has no desc-confounds",
    ):
        assert message in str(caught.value)


@pytest.mark.parametrize("stem", ["sub-01_task-custom_run-3", "sub-05_task-custom_run-1"])
def test_grids_that_differ(tiny, rng, stem):
    tiny_run(tiny, stem, rng)
    for path in tiny.rglob(f"{stem}*.nii.gz"):
        image = nib.load(path)
        nib.Nifti1Image(image.get_fdata(), AFFINE + np.eye(4, k=3), image.header).to_filename(path)
    with pytest.raises(InputError, match=f"{stem}.*one fixed resolution"):
        inventory(tiny)


def test_an_oversized_image_is_refused_from_its_header(root, rng):
    bold = tiny_run(root, STEM, rng)
    header = nib.load(bold).header
    header.set_data_shape((3000, 3000, 3000, 100))
    with nib.openers.Opener(bold, "wb") as file:
        header.write_to(file)
        file.write(bytes(2000))
    with pytest.raises(InputError, match="over the limit"):
        inventory(root)


def test_nobody_drops_out_silently(tiny, rng):
    shutil.rmtree(tiny / "derivatives" / "fmriprep" / "sub-04")
    with pytest.raises(InputError, match=r"list sub-04 under `exclude.imaging`"):
        inventory(tiny)
    for path in tiny.glob("derivatives/*/sub-01/func/*run-2*"):
        path.unlink()
    run(config := configure(tiny, **TINY, exclude={"imaging": {"04": "scanner fault"}}), "group")
    assert table(config, "exclusions")["reason"].tolist() == [
        "no preprocessed image",
        "scanner fault",
        "scanner fault",
    ]
    assert table(config, "roi_effects")["n"].tolist() == [3, 3]
    assert len(table(config, "model_fits")) == 4


def test_a_learner_needs_the_events_of_every_scanned_run(lee):
    one(lee, "sub-02*run-2_events.tsv").unlink()
    with pytest.raises(InputError, match="no sub-02_task-arbitration_run-2_events"):
        checked(configure(lee))


def test_a_misnamed_events_file_is_not_passed_over(choices):
    rename(choices, "run-2_events.tsv", "run-2_events.csv", "sub-02*")
    with pytest.raises(InputError, match=r"run-2_events.csv looks like an events file"):
        checked(configure(choices))


def test_exclusion_by_motion_and_by_missed_choices(lee):
    path = one(lee, "sub-01*run-1_desc-confounds_timeseries.tsv")
    write_tsv(path, read_tsv(path).assign(framewise_displacement=0.9))
    path = one(lee, "sub-02*run-1_events.tsv")
    write_tsv(path, read_tsv(path).assign(response_time=np.nan))
    run(
        config := configure(
            lee, fit=FIXED, exclude={"mean_fd": 0.5, "missed_share": 0.3, "participants": "03"}
        ),
        "first_level",
    )
    assert table(config, "exclusions")["reason"].str[:12].tolist() == [
        "listed in th",
        "mean framewi",
        "missed 50% o",
    ]
    assert [path.name for path in config.output_dir.glob("sub-*")] == ["sub-01"]
    written = [
        len(list(config.output_dir.rglob(f"*desc-{kind}.tsv")))
        for kind in ("signals_events", "main_design")
    ]
    assert written == [2, 1]  # the run with motion still feeds the learner


def test_events_after_the_last_volume(root, rng):
    tiny_run(root, STEM, rng, n=70)
    run(config := configure(root, **TINY), "inventory")
    assert (
        "events after the last volume"
        in (config.output_dir / "group" / "inventory.json").read_text()
    )
    tiny_run(root, STEM, rng, cue_events(rng), n=30)
    with pytest.raises(InputError, match="most onsets"):
        checked(config)


def test_a_linked_read_only_tree_is_read_and_never_written(tiny, tmp_path):
    linked = tmp_path / "linked" / "bids"
    shutil.copytree(tiny, linked, copy_function=os.symlink)
    for path in tiny.rglob("*"):
        path.chmod(0o555 if path.is_dir() else 0o444)
    before = contents(linked)
    run(config := configure(linked, **TINY), "group", "export")
    assert contents(linked) == before
    assert table(config, "roi_effects")["n"].tolist() == [4, 4]


def test_analyses_that_the_model_cannot_serve_are_refused_first(lee):
    with pytest.raises(
        InputError, match=r"the PPI 'ppiIlpfcL' needs p_mb.*On offer: spe, q_mb, q_diff"
    ):
        checked(configure(lee, model="mb"))
    held = {"parameters": {"weight_specific": 0.5, "weight_flexible": 0.5}}
    with pytest.raises(InputError, match="the PPI 'ppiIlpfcL' needs p_mb"):
        checked(configure(lee, model="cue-weight", fit=held))
    all_three = {
        "difference": {"conditions": {"choice": {"modulators": ["rel_mb", "rel_mf", "rel_diff"]}}}
    }
    with pytest.raises(InputError, match="rel_mb, rel_mf, rel_diff are linearly dependent"):
        checked(configure(lee, glms=all_three))


def test_times_that_contradict_the_labels(tiny, rng):
    tiny_run(tiny, "sub-01_task-custom_run-3", rng)
    scans = {
        "filename": [f"func\\sub-01_task-custom_run-{k}_bold.nii" for k in (1, 2, 3)],
        "acq_time": ["2020-01-01T11:00", "2020-01-01T10:00", None],
    }
    write_tsv(tiny / "sub-01" / "sub-01_scans.tsv", pd.DataFrame(scans))
    with pytest.raises(InputError, match="contradict the run labels"):
        order(tiny)


def test_a_run_with_inherited_events_feeds_the_learner_though_excluded(root, rng):
    for number in (1, 2):
        tiny_run(root, f"sub-01_task-custom_run-{number}", rng)
        one(root / "sub-01", "*events.tsv").rename(root / f"task-custom_run-{number}_events.tsv")
    assert order(root, exclude={"imaging": "sub-01_run-1"}) == ["run-1", "run-2"]


def test_a_misspelt_selection_is_refused(root, rng):
    tiny_run(root, STEM, rng, cue_events(rng).assign(trial_type=["cue", "probe"] * 10))
    with pytest.raises(InputError, match=r"selects trial_type 'porbe'.*there are probe"):
        inventory(
            root,
            glms={"main": {"conditions": {"all": {"where": {"trial_type": ["cue", "porbe"]}}}}},
        )


@pytest.mark.parametrize("onsets", [[219.5], [218.0], [100.0, 218.9]])
def test_a_rare_event_at_the_very_end_stops_nothing(root, rng, onsets):
    late = pd.DataFrame({"onset": onsets, "duration": 1.0, "trial_type": "miss", "value": onsets})
    tiny_run(root, STEM, rng, pd.concat([cue_events(rng), late]))
    glms = {"main": {"conditions": {"cue": CUE, "miss": {"where": {"trial_type": "miss"}}}}}
    run(
        config := configure(
            root, **{**TINY, "glms": glms}, ppis={"link": {"seed": "west", "modulators": "value"}}
        ),
        "first_level",
    )
    assert ("miss" in read_tsv(one(config.output_dir, "*link_design.tsv"))) == (len(onsets) == 2)
