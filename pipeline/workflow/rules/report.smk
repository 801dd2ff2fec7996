"""What was found in the dataset, and the page that shows every result."""


def made(*stages):
    """The records of those study-wide stages that this config has."""
    optional = {
        "fit_cohort": POOLED,
        "analyse_behaviour": plan.config.model != "none",
        "compare_models": len(plan.models) > 1,
        "gather_recovery": RECOVERABLE,
        "group_tables": IMAGED,
        "gather_maps": IMAGED,
        "export_models": bool(plan.config.glms),
    }
    return [record(stage) for stage in stages if optional.get(stage, True)]


def reported(wildcards):
    return [
        *made("inventory", "fit_cohort", "gather_fits", "analyse_behaviour", "compare_models"),
        *SIGNALS,
        *first_levels(plan.dataset.selected),
        *GROUP_MAPS,
        *made("group_tables", "gather_maps"),
        # Recovery runs only when asked for, and joins the report once it has.
        *filter(plan.is_current, made("gather_recovery")),
    ]


# The checks have read all this before the first job, and have left their findings in `checked`.
rule inventory:
    input:
        folders=ancient(plan.roots),
        models=ancient(plan.checked_files),
    output:
        table("inventory", "exclusions"),
        record=record("inventory"),
    log:
        log_file("inventory"),
    params:
        config=settings(*CHECKED, "exclude"),
        events=plan.events_of(plan.dataset.checked),
        scans=[plan.dataset.scans(label) for label in plan.dataset.checked],
        checked=plan.checked,
        places=plan.places,
    resources:
        **plan.resources.cohort(),
    shell:
        call("pipeline.checks.summary:write_inventory")


rule write_report:
    input:
        results=reported,
        model=ancient(plan.model_files(plan.config.model)),
        templates=ancient(plan.package_files("report/templates")),
    output:
        f"{plan.output}/report.html",
        record=record("write_report"),
    log:
        log_file("write_report"),
    params:
        config=settings(*type(plan.config).model_fields),
        is_simulated=(plan.dataset.root / "sourcedata" / "simulation.json").exists(),
    resources:
        **plan.resources.maps(),
    shell:
        call("pipeline.report.page:write_report")
