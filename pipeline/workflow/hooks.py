"""Where modelbold steps into Snakemake's run. All use of Snakemake's inner parts is here.

`onstart` would not do: a module's is ignored, a user's own replaces ours, and it is not called
when there is no job to run.
"""

import copy
import os
import sys
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from snakemake.common.configfile import load_configfile
from snakemake.exceptions import InputFunctionException, WorkflowError
from snakemake.utils import update_config
from snakemake_interface_scheduler_plugins.registry import SchedulerPluginRegistry

from pipeline.config.load import from_layers, read_yaml, study_files
from pipeline.files import outputs
from pipeline.workflow import folder
from pipeline.workflow import job as jobs
from pipeline.workflow.demo import with_demo_data
from pipeline.workflow.messages import exiting_on_bad_input, say
from pipeline.workflow.plan import JOB, Plan
from pipeline.workflow.start import Declared, Run
from pipeline.workflow.warm import in_own_process
from regressors.errors import InputError

LARGE_MB = 500


def attach(workflow: Any, config: dict[str, Any]) -> Plan:
    """The plan for the settings that Snakemake has so far."""
    with exiting_on_bad_input():
        layers, sources = _layers(workflow, config)
        settings = with_demo_data(from_layers(layers, sources), announce=workflow.is_main_process)
        typed = [layer["output_dir"] for layer in layers if layer.get("output_dir")]
        output = os.path.expanduser(typed[-1]) if typed else os.path.relpath(settings.output_dir)
        # A module's file is read once for each `use rule`.
        plans = vars(workflow).setdefault("modelbold_plans", {})
        if (plan := plans.get(settings.output_dir)) is None:
            plan = plans[settings.output_dir] = Plan(settings, os.path.normpath(output))
            if braced := [place for place in plan.places if set("{}") & set(place)]:
                raise InputError(f"Snakemake cannot work with {braced[0]}: it has a brace.")
            if workflow.is_main_process:
                _Hooks(workflow, plan, config)
        elif plan.config != settings:
            raise InputError(f"Two modules write to {output}. Give each its own `output_dir`.")
        return plan


def _layers(workflow: Any, config: dict[str, Any]) -> tuple[list[dict[str, Any]], list[str]]:
    """Snakemake's `config`, but from the files' own text: it reads the label 010 as 8."""
    named, options = workflow.config_settings.configfiles, dict(workflow.config_settings.config)
    files = [*(file for file in workflow.configfiles if file not in named), *named]
    as_read: dict[str, Any] = {}
    for layer in (*map(load_configfile, filter(os.path.getsize, files)), options):
        update_config(as_read, layer or {})
    changed = {k: v for k, v in config.items() if k not in as_read or as_read[k] != v}
    sources = [*map(str, files), *["--config"] * bool(options)]
    if workflow.modifier.skip_configfile:  # a module with a `config:` has that and no more
        layers = [*(read_yaml(Path(file)) for file in files if config.keys() - changed), options]
        kept = [
            {k: v for k, v in layer.items() if k in config.keys() - changed} for layer in layers
        ]
        return [*kept, changed], ["the module's config"]
    base = study_files([])
    return [*map(read_yaml, [*base, *map(Path, files)]), options, changed], [
        *map(str, base),
        *sources,
    ]


class _Hooks:
    def __init__(self, workflow: Any, plan: Plan, config: dict[str, Any]) -> None:
        self.workflow, self.plan, self.config = workflow, plan, config
        self.as_planned, self.is_real = copy.deepcopy(config), False
        self.run = Run(plan, self._declared)
        self.jobs: dict[str, Any] = {}
        self.started: set[str] = set()
        plan.is_current = lambda path: self.run.is_current(self.run.name_of(path))
        self._execute, workflow.execute = workflow.execute, self.execute
        self._prepare_dag, workflow._prepare_dag = workflow._prepare_dag, self.prepare_dag

    def execute(self, **options: Any) -> Any:
        """Called to run jobs, or for a dry run; not for --summary, --dag and the like."""
        executor = options["executor_plugin"].common_settings
        self.is_real = not (executor.dryrun_exec or executor.touch_exec)
        # The default scheduler runs a solver that is built for x86 only.
        is_chosen = any(word.startswith("--scheduler") for word in sys.argv)
        if options["scheduler_plugin"].name == "ilp" and not is_chosen:
            options["scheduler_plugin"] = SchedulerPluginRegistry().get_plugin("greedy")
            options["scheduler_settings"] = options["greedy_scheduler_settings"]
        for rule in self.rules.values():
            rule.run_func = _warm(rule)
        if not self.plan.dataset.imaging:
            say(f"no fMRIPrep outputs in {self.plan.dataset.root}, so this run is behaviour only.")
        return self._execute(**options)

    def prepare_dag(self, *arguments: Any, **options: Any) -> None:
        with exiting_on_bad_input():
            if self.config != self.as_planned:
                raise InputError(
                    "Put `configfile:` and changes to `config` above modelbold's rules."
                )
        self.workflow.dag_settings.force_incomplete = True  # after a kill, just carry on
        self._prepare_dag(*arguments, **options)
        dag, persistence = self.workflow.dag, self.workflow.persistence
        self._update_needrun, dag.update_needrun = dag.update_needrun, self.update_needrun
        for trigger in ("input_changed", "params_changed"):  # the keys stand in for these
            setattr(persistence, trigger, self._unless_ours(getattr(persistence, trigger)))

    def _unless_ours(self, trigger: Any) -> Any:
        return lambda job, file=None: (
            [] if file is None and job.rule.name in self.names else trigger(job, file)
        )

    async def update_needrun(self, *arguments: Any, **options: Any) -> None:
        """Force the jobs that are not current, let Snakemake decide, and make way for its jobs."""
        dag = self.workflow.dag
        ours = {self.run.name_of(j.output.record): j for j in dag.jobs if j.rule.name in self.names}
        new = {name: job for name, job in ours.items() if name not in self.jobs}
        with exiting_on_bad_input(self.plan.config):
            if self.is_real and new and not self.jobs:
                self._lock()
            self.jobs |= new
            dag.forcefiles.update(
                job.output.record for name, job in new.items() if not self.run.is_current(name)
            )
            targets = [job for job in dag.jobs if job.rule in dag.forcerules and not job.output]
            for job in targets if new else []:
                if job.rule.snakefile.endswith("targets.smk"):
                    dag.forcefiles.update(f for f in job.input if "/inventory/" not in f)
        await self._update_needrun(*arguments, **options)
        needed = [x for x, job in ours.items() if dag.needrun(job) and x not in self.started]
        if self.is_real and (new or needed):
            self.started.update(needed)
            with exiting_on_bad_input(self.plan.config):
                self.run.start(needed, self.workflow.resource_settings.cores or 1)
            self.workflow.iocache.clear()  # it knows of files that have been set aside

    def _lock(self) -> None:
        folder.lock(self.plan.config.output_dir)
        self.run.forget()
        # With our lock in hand, any lock of Snakemake's on our records was left by a kill.
        records, persistence = f"{self.plan.output}/{outputs.RECORDS}/", self.workflow.persistence
        if any(file.startswith(records) for _, file in persistence._read_locks()):
            persistence.cleanup_locks()
            os.makedirs(persistence.path / "locks", exist_ok=True)

    @cached_property
    def rules(self) -> dict[str, Any]:
        """Ours, by stage. A module may have renamed them."""
        found, records = {}, f"{self.plan.output}/{outputs.RECORDS}/"
        for rule in self.workflow.rules:
            if (rule.shellcmd or "").startswith(JOB) and str(rule.output.record).startswith(
                records
            ):
                found[Path(rule.output.record).parent.name] = rule
        return found

    @cached_property
    def names(self) -> set[str]:
        return {rule.name for rule in self.rules.values()}

    def _declared(self, name: str) -> Declared | None:
        """What its rule declares for a job, or None if there is no such job now."""
        stage, _, own = name.partition("/")
        if job := self.jobs.get(name):
            rule, wildcards = job.rule, job.wildcards_dict
            inputs, made, params = job.input, job.output, job.params
        elif rule := self.rules.get(stage):
            try:
                wildcards = rule.get_wildcards(self.plan.record(stage, own))
                inputs, made = rule.expand_input(wildcards)[0], rule.expand_output(wildcards)[0]
                params = rule.expand_params(wildcards, inputs, made, None)[0]
            except (WorkflowError, InputFunctionException):  # as for an excluded participant
                return None
        else:
            return None
        return Declared(
            _function(rule),
            dict(wildcards),
            {key: _paths(files) for key, files in inputs.items()},
            dict(params.items()),
            [file.removeprefix(f"{self.plan.output}/") for file in made],
        )


def _function(rule: Any) -> str:
    return rule.shellcmd.removeprefix(JOB).split()[0]


def _warm(rule: Any) -> Any:
    """In place of a rule's shell command on this machine: the same call, with a quicker start."""
    shell = rule.run_func

    def run(*arguments: Any) -> None:
        _, output, _, _, threads, resources, log = arguments[:7]
        # A job that holds large images gains little, and has no room for libraries it does not use.
        if "glm" in _function(rule) and resources.get("mem_mb", 0) > LARGE_MB:
            shell(*arguments)
        elif not in_own_process(jobs.main, _function(rule), str(output.record), str(log), threads):
            raise WorkflowError(f"The job has failed; see {log}.")

    return shell if rule.benchmark or rule.conda_env or rule.container_img else run


def _paths(files: str | Iterable[str]) -> list[str]:
    return [str(files)] if isinstance(files, str) else [str(file) for file in files]
