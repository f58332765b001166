rule dataset_table:
    input:
        statistics=[statistics_file(dataset) for dataset in plan.real_datasets],
        stamp=lambda _: stamp("table1", [statistics_file(dataset) for dataset in plan.real_datasets]),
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
        results=lambda wildcards: result_files(wildcards.table),
        stamp=lambda wildcards: stamp(wildcards.table, cells(wildcards.table)),
    output:
        csv=report(f"{RESULTS}/{{table}}.csv", caption="../report/table.rst", category="Tables"),
        formatted=multiext(f"{RESULTS}/{{table}}", ".md", ".tex"),
    log:
        f"{RESULTS}/logs/{{table}}.log",
    localrule: True
    conda:
        "../../envs/reale.yaml"
    params:
        cells=lambda wildcards: json.dumps(cells(wildcards.table)),
    shell:
        "python -m reale.report table {output.csv:q} {params.cells:q} 2> {log:q}"


rule figure3:
    input:
        results=result_files("figure3"),
        stamp=lambda _: stamp("figure3", cells("figure3")),
    output:
        csv=f"{RESULTS}/figure3.csv",
        png=report(f"{RESULTS}/figure3.png", caption="../report/figure3.rst", category="Figures"),
        pdf=f"{RESULTS}/figure3.pdf",
    log:
        f"{RESULTS}/logs/figure3.log",
    localrule: True
    conda:
        "../../envs/reale.yaml"
    params:
        cells=json.dumps(cells("figure3")),
    shell:
        "python -m reale.report figure3 {output.csv:q} {params.cells:q} 2> {log:q}"


rule overview:
    input:
        results=result_files(*TABLES, "figure3"),
        stamp=lambda _: stamp("overview", cells(*TABLES, "figure3")),
    output:
        reproduction=report(f"{RESULTS}/reproduction.csv", caption="../report/reproduction.rst", category="Runs"),
        runs=report(f"{RESULTS}/runs.csv", caption="../report/runs.rst", category="Runs"),
    log:
        f"{RESULTS}/logs/overview.log",
    localrule: True
    conda:
        "../../envs/reale.yaml"
    params:
        cells=json.dumps(cells(*TABLES, "figure3")),
    shell:
        "python -m reale.report overview {output.reproduction:q} {output.runs:q} {params.cells:q} 2> {log:q}"
