"""Which jobs a study consists of, and what each needs.

A job's key is a digest of its settings, code and input files, and of the keys before it. Its
Snakemake output is an empty marker that bears the key in its name. So a change to anything that a
result depends on asks for a marker that does not exist yet, and nothing else does.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pipeline.bids.scan import Dataset
from pipeline.config.schema import Config, model_label
from pipeline.workflow import ledger
from pipeline.workflow.fingerprints import Fingerprints, code, digest
from pipeline.workflow.resources import Resources
from pipeline.workflow.stages import STAGES


@dataclass(frozen=True, eq=False)
class Job:
    stage: str
    name: str
    key: str
    needs: list["Job"]


class Plan:
    def __init__(self, config: Config) -> None:
        self.config, self.dataset = config, Dataset(config)
        self.prints = Fingerprints(self.dataset)
        self.jobs: dict[tuple[str, str], Job] = {}
        self.targets: dict[str, list[Job]] = {}
        resources = Resources(self.dataset)
        self.memory_mb, self.minutes = resources.memory_mb, resources.minutes
        self._plan_signals()
        self._plan_comparison()
        self._plan_first_level()
        self._plan_export()
        self._plan_group()
        self._plan_report()

    @cached_property
    def config_file(self) -> str:
        """The settings as the jobs read them."""
        return str(ledger.folder(self.config) / f"config-{digest(self.config.model_dump())}.json")

    def target(self, *names: str) -> list[str]:
        """The markers of some targets' jobs and of all before them.

        Snakemake would not remake a deleted intermediate otherwise. Nor would it call `onstart`,
        which sets outdated results aside, if it had no job to do; hence the `tidy` job.
        """
        wanted = {job for name in names for job in self.targets.get(name, [])}
        for job in reversed(self.jobs.values()):
            if job in wanted:
                wanted.update(job.needs)
        markers = [self.marker(job) for job in self.jobs.values() if job in wanted]
        return markers + [self.tidy_marker] * self._has_outdated

    @cached_property
    def current(self) -> set[str]:
        return {self.marker(job) for job in self.jobs.values()}

    @property
    def tidy_marker(self) -> str:
        return f"{self._ledger}/tidy"

    @cached_property
    def _has_outdated(self) -> bool:
        return bool(ledger.outdated(self.config, self.current))

    def marker(self, job: Job) -> str:
        return f"{self._ledger}/{job.stage}/{job.name}.{job.key}{ledger.DONE}"

    def marker_pattern(self, stage: str) -> str:
        return self.marker(Job(stage, "{name}", "{key}", []))

    def rule_functions(self, stage: str) -> dict[str, Callable[..., Any]]:
        """What Snakemake calls, with a job's wildcards, for its input and resources."""
        return {
            "input": lambda wildcards: [
                self.marker(n) for n in self.jobs[stage, wildcards.name].needs
            ],
            "mem_mb": lambda wildcards, threads: self.memory_mb(
                self.jobs[stage, wildcards.name], threads
            ),
            "runtime": lambda wildcards: self.minutes(self.jobs[stage, wildcards.name]),
        }

    def show_inventory(self) -> None:
        from pipeline.checks.summary import show_inventory

        show_inventory(self.config)

    @cached_property
    def _ledger(self) -> str:
        return str(ledger.folder(self.config))

    def _add(self, stage: str, name: str, needs: Iterable[Job], *facts: Any) -> Job:
        needs = list(needs)
        key = digest(stage, name, code(*STAGES[stage].code), [job.key for job in needs], facts)
        self.jobs[stage, name] = Job(stage, name, key, needs)
        return self.jobs[stage, name]

    def _of(self, stage: str, labels: Iterable[str] | None = None) -> list[Job]:
        """A stage's jobs for some participants, by default the selected."""
        labels = self.dataset.selected if labels is None else labels
        return [self.jobs[stage, label] for label in labels if (stage, label) in self.jobs]

    def _one(self, stage: str) -> list[Job]:
        return self._of(stage, [ledger.WHOLE])

    @cached_property
    def _choices(self) -> str:
        return digest([(label, self.prints.behaviour(label)) for label in self.dataset.fitted])

    # Jobs of single participants are planned for everyone, so that results of those who are not
    # selected this time are known to be current.

    def _plan_signals(self) -> None:
        model = self.prints.model(self.config.model)
        if self.config.fit.method == "hierarchical":
            self._add("fit_cohort", ledger.WHOLE, [], model, self._choices)
        for label in self.dataset.included:
            self._add(
                "signals", label, self._one("fit_cohort"), model, self.prints.behaviour(label)
            )
        self.targets["regressors"] = [self._add("gather_fits", ledger.WHOLE, self._of("signals"))]

    def _plan_comparison(self) -> None:
        if self.config.model == "none":
            return
        fits, models = self._one("gather_fits"), self.config.models
        prints = [self.prints.model(name) for name in models]
        names = [model_label(name) for name in models]
        scores = [
            self._add("score_model", name, [], model, self._choices)
            for name, model in zip(names, prints, strict=True)
            if len(models) > 1
        ]
        self.targets["compare"] = [self._add("analyse_behaviour", ledger.WHOLE, fits, prints[0])]
        if scores:
            self.targets["compare"].append(self._add("compare_models", ledger.WHOLE, scores))
        if not self.config.paradigm.actions:
            return
        settings = self.prints.settings("recovery")
        recovered = [
            self._add("recover_model", n, [], prints, self._choices, settings) for n in names
        ]
        self.targets["recovery"] = [self._add("gather_recovery", ledger.WHOLE, recovered)]

    def _plan_first_level(self) -> None:
        if not (self.dataset.imaging and self.config.glms):
            return
        settings = self.prints.settings("glms", "ppis", "smoothing_fwhm", "group.min_coverage")
        for label in self.dataset.included:
            facts = settings, self.prints.rois, self.prints.images(label)
            self._add("fit_images", label, self._of("signals", [label]), *facts)
        if any(ppi.peak for ppi in self.config.ppis.values()):
            peaks = self._add("find_peaks", ledger.WHOLE, self._of("fit_images"))
            for label in self.dataset.selected:
                self._add("fit_moved_seeds", label, [peaks])
        self.targets["first_level"] = self._images_of(self.dataset.selected)

    def _images_of(self, labels: list[str]) -> list[Job]:
        return self._of("fit_images", labels) + self._of("fit_moved_seeds", labels)

    def _plan_export(self) -> None:
        if not self.config.glms:
            return
        settings = self.prints.settings("glms", "ppis", "smoothing_fwhm", "output_dir", "export")
        for label in self.dataset.included:
            needs = self._of("signals", [label]) + (
                self._images_of([label]) if self.config.ppis else []
            )
            self._add("export_participant", label, needs, settings, self.prints.images(label))
        facts = settings, self.prints.images(self.dataset.selected[0])
        models = self._add("export_models", ledger.WHOLE, self._of("signals"), *facts)
        self.targets["export"] = [*self._of("export_participant"), models]

    def _plan_group(self) -> None:
        if not self._of("fit_images"):
            return
        needs = self._images_of(self.dataset.selected) + self._one("gather_fits")
        facts = self.prints.participants_table, self.prints.settings("group", "seed")
        tables = self._add("group_tables", ledger.WHOLE, needs, *facts)
        settings = self.prints.settings("group", "seed")
        maps = [
            self._add("group_maps", f"{design}_{analysis}", needs, facts, settings)
            for design in self.config.group.designs
            for analysis in (*self.config.glms, *self.config.ppis)
        ]
        self.targets["group"] = [tables, self._add("gather_maps", ledger.WHOLE, maps)]

    def _plan_report(self) -> None:
        needs = [job for t in ("regressors", "compare", "group") for job in self.targets.get(t, [])]
        # Recovery runs only when asked for, and joins the report once it has.
        recovery = [job for job in self._one("gather_recovery") if ledger.is_done(self.marker(job))]
        images = [self.prints.images(label) for label in self.dataset.selected]
        job = self._add(
            "write_report", ledger.WHOLE, needs + recovery, self.config.model_dump(), images
        )
        self.targets["report"] = [job]
