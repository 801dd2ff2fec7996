"""The same analyses for SPM and FSL, and as BIDS Stats Models."""

if plan.config.glms:

    rule export_participant:
        input:
            signals=record("signals", "sub-{participant}"),
            images=first_levels(["{participant}"]) if plan.config.ppis else [],
            folders=ancient(plan.roots[-1:]),
            templates=ancient(plan.package_files("export/templates")),
        output:
            record=record("export_participant", "sub-{participant}"),
        log:
            log_file("export_participant", "sub-{participant}"),
        params:
            config=settings(*DESIGNING, "smoothing_fwhm", "export", "output_dir"),
            scans=plan.scans,
            places=plan.places,  # the scripts name the images and their own folder in full
        resources:
            **plan.resources.participant(),
        shell:
            call("pipeline.export.job:export_participant")

    rule export_models:
        input:
            signals=SIGNALS,
        output:
            record=record("export_models"),
        log:
            log_file("export_models"),
        params:
            config=settings(*DESIGNING),
            scans=[plan.dataset.scans(label) for label in plan.dataset.selected],
        resources:
            **plan.resources.cohort(),
        shell:
            call("pipeline.export.stats_model:export_models")
