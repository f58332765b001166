rule dataset_table:
    input:
        statistics=[statistics_file(dataset) for dataset in plan.real_datasets],
        order=lambda _: note("orders/table1", [REPORT_CODE, *map(statistics_file, plan.real_datasets)]),
    output:
        csv=report(f"{RESULTS}/table1.csv", caption="../report/table1.rst", category="Tables"),
        formatted=multiext(f"{RESULTS}/table1", ".md", ".tex"),
    log:
        f"{RESULTS}/logs/table1.log",
    localrule: True
    conda:
        "../../envs/reale.yaml"
    shell:
        "python -m reale.report dataset_table {output.csv:q} {input.statistics:q} 2> {log:q}"


rule table:
    input:
        results=lambda wildcards: search_files(cells(wildcards.table)),
        order=lambda wildcards: order(wildcards.table, cells(wildcards.table)),
    output:
        csv=report(f"{RESULTS}/{{table}}.csv", caption="../report/table.rst", category="Tables"),
        formatted=multiext(f"{RESULTS}/{{table}}", ".md", ".tex"),
    log:
        f"{RESULTS}/logs/{{table}}.log",
    localrule: True
    conda:
        "../../envs/reale.yaml"
    shell:
        "python -m reale.report artifact {output.csv:q} {input.order:q} 2> {log:q}"


rule figure3:
    input:
        results=search_files(cells("figure3")),
        order=lambda _: order("figure3", cells("figure3")),
    output:
        csv=f"{RESULTS}/figure3.csv",
        png=report(f"{RESULTS}/figure3.png", caption="../report/figure3.rst", category="Figures"),
        pdf=f"{RESULTS}/figure3.pdf",
    log:
        f"{RESULTS}/logs/figure3.log",
    localrule: True
    conda:
        "../../envs/reale.yaml"
    shell:
        "python -m reale.report artifact {output.csv:q} {input.order:q} 2> {log:q}"


rule overview:
    input:
        results=search_files(plan.cells),
        order=lambda _: order("overview", plan.cells),
    output:
        reproduction=report(f"{RESULTS}/reproduction.csv", caption="../report/reproduction.rst", category="Runs"),
        runs=report(f"{RESULTS}/runs.csv", caption="../report/runs.rst", category="Runs"),
    log:
        f"{RESULTS}/logs/overview.log",
    localrule: True
    conda:
        "../../envs/reale.yaml"
    shell:
        "python -m reale.report artifact {output.reproduction:q} {input.order:q} 2> {log:q}"


rule page:
    input:
        results=search_files(plan.cells),
        compared=search_files(theorem_cells(), "compared"),
        order=lambda _: order("page", plan.cells),
    output:
        html=report(f"{RESULTS}/report.html", caption="../report/page.rst", category="Report"),
        tables=collect(f"{RESULTS}/{{name}}.{{kind}}", name=["significance", "claims"], kind=["csv", "md", "tex"]),
        tradeoff=multiext(f"{RESULTS}/tradeoff", ".png", ".pdf"),
    log:
        f"{RESULTS}/logs/page.log",
    localrule: True
    conda:
        "../../envs/reale.yaml"
    shell:
        "python -m reale.report artifact {output.html:q} {input.order:q} 2> {log:q}"


rule snapshot:
    """Every artifact, from the searches that have finished so far. It trains nothing."""
    input:
        order=lambda _: order("snapshot", plan.cells),
    log:
        f"{RESULTS}/logs/snapshot.log",
    localrule: True
    conda:
        "../../envs/reale.yaml"
    params:
        results=RESULTS,
    shell:
        "python -m reale.report snapshot {params.results:q} {input.order:q} 2> {log:q}"
