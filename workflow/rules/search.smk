rule train:
    input:
        data=run_data,
        rivals=lambda wildcards: rivals(wildcards.dataset, wildcards.model),
    output:
        # Not the record itself, which Snakemake would delete whenever it saw a reason to run this job again.
        marker=touch(f"{RUN}/trained"),
    log:
        f"{RUN}/train.log",
    conda:
        "../../envs/reale.yaml"
    resources:
        mem_mb=need(memory_mb),
        runtime=need(minutes),
    params:
        settings=lambda wildcards: json.dumps(plan.trials[wildcards.trial], sort_keys=True),
    shell:
        "python -m reale.experiment train {input.data:q} {input.rivals:q} {output.marker:q} {wildcards.model:q}"
        " {params.settings:q} {wildcards.seed} {threads} 2> {log:q}"


checkpoint screen:
    input:
        runs=screening_runs,
    output:
        finalists=f"{SEARCH}/finalists.json",
    log:
        f"{SEARCH}/screen.log",
    localrule: True
    conda:
        "../../envs/reale.yaml"
    params:
        heats=lambda wildcards: json.dumps(plan.searches[wildcards.search].heats),
        keep=lambda wildcards: plan.searches[wildcards.search].keep,
    shell:
        "python -m reale.experiment screen {output.finalists:q} {params.heats:q} {params.keep} {input.runs:q}"
        " 2> {log:q}"


checkpoint halve:
    input:
        runs=lambda wildcards: rung_runs(wildcards, int(wildcards.rung)),
    output:
        kept=f"{SEARCH}/rung{{rung}}.json",
    log:
        f"{SEARCH}/rung{{rung}}.log",
    localrule: True
    conda:
        "../../envs/reale.yaml"
    params:
        heats=lambda _, input: json.dumps([list(range(len(input.runs)))]),
        keep=lambda wildcards: plan.searches[wildcards.search].kept_after(int(wildcards.rung)),
    shell:
        "python -m reale.experiment screen {output.kept:q} {params.heats:q} {params.keep} {input.runs:q} 2> {log:q}"


checkpoint select:
    input:
        runs=trial_runs,
    output:
        selection=f"{SEARCH}/selection.json",
    log:
        f"{SEARCH}/select.log",
    localrule: True
    conda:
        "../../envs/reale.yaml"
    shell:
        "python -m reale.experiment select {output.selection:q} {input.runs:q} 2> {log:q}"


rule test:
    input:
        data=run_data,
        runs=seed_runs,
    output:
        marker=touch(f"{TRIAL}/tested{{seeds}}"),
    log:
        f"{TRIAL}/test{{seeds}}.log",
    conda:
        "../../envs/reale.yaml"
    resources:
        mem_mb=need(memory_mb),
        runtime=need(minutes, rankings=1),
    shell:
        "python -m reale.experiment test {input.data:q} {wildcards.model:q} {threads} {input.runs:q} 2> {log:q}"


rule conclude:
    input:
        data=run_data,
        selection=rules.select.output.selection,
        screened=short_runs,
        trials=trial_runs,
        seeds=winner_runs,
        tested=winner_marker("tested"),
    output:
        result=f"{SEARCH}/result.json",
    log:
        f"{SEARCH}/conclude.log",
    localrule: True
    conda:
        "../../envs/reale.yaml"
    shell:
        "python -m reale.experiment conclude {output.result:q} {input.data:q} {input.selection:q} {input.screened:q}"
        " {input.trials:q} {input.seeds:q} 2> {log:q}"
