rule theorems:
    input:
        data=run_data,
        runs=seed_runs,
        tested=rules.test.output.marker,
    output:
        marker=touch(f"{TRIAL}/compared{{seeds}}"),
    log:
        f"{TRIAL}/theorems{{seeds}}.log",
    conda:
        "../../envs/reale.yaml"
    resources:
        mem_mb=need(memory_mb),
        runtime=need(minutes, rankings=2),
    shell:
        "python -m reale.experiment theorems {input.data:q} {input.runs:q} 2> {log:q}"


rule gather_theorems:
    input:
        compared=winner_marker("compared"),
    output:
        marker=touch(f"{SEARCH}/compared"),
    localrule: True


rule appendix_c3:
    input:
        results=search_files(theorem_cells()),
        compared=search_files(theorem_cells(), "compared"),
        order=lambda _: order("appendix_c3", theorem_cells()),
    output:
        csv=report(f"{RESULTS}/appendix_c3.csv", caption="../report/appendix_c3.rst", category="Tables"),
        formatted=multiext(f"{RESULTS}/appendix_c3", ".md", ".tex"),
        renamings=f"{RESULTS}/appendix_c3_renamings.csv",
    log:
        f"{RESULTS}/logs/appendix_c3.log",
    localrule: True
    conda:
        "../../envs/reale.yaml"
    shell:
        "python -m reale.report artifact {output.csv:q} {input.order:q} 2> {log:q}"
