rule theorems:
    input:
        data=run_data,
        metrics=rules.test.output.metrics,
    output:
        comparisons=for_each_seed("theorems.json"),
    log:
        f"{TRIAL}/theorems.log",
    conda:
        "../../envs/reale.yaml"
    resources:
        mem_mb=need(memory_mb),
        runtime=need(minutes, rankings=2 * config["seeds"]),
    shell:
        "python -m reale.experiment theorems {input.data:q} {output.comparisons:q} 2> {log:q}"


rule gather_theorems:
    input:
        comparisons=lambda wildcards: winner_tests(wildcards, "theorems.json"),
    output:
        result=f"{SEARCH}/theorems.json",
    log:
        f"{SEARCH}/theorems.log",
    localrule: True
    conda:
        "../../envs/reale.yaml"
    shell:
        "python -m reale.experiment gather {output.result:q} {input.comparisons:q} 2> {log:q}"


rule appendix_c3:
    input:
        results=[cell[name] for cell in theorem_cells() for name in ("result", "statistics")],
        comparisons=[rules.gather_theorems.output.result.format(**cell) for cell in theorem_cells()],
        stamp=lambda _: stamp("appendix_c3", theorem_cells()),
    output:
        csv=report(f"{RESULTS}/appendix_c3.csv", caption="../report/appendix_c3.rst", category="Tables"),
        formatted=multiext(f"{RESULTS}/appendix_c3", ".md", ".tex"),
        renamings=f"{RESULTS}/appendix_c3_renamings.csv",
    log:
        f"{RESULTS}/logs/appendix_c3.log",
    localrule: True
    conda:
        "../../envs/reale.yaml"
    params:
        cells=json.dumps(theorem_cells()),
    shell:
        "python -m reale.report appendix_c3 {output.csv:q} {output.renamings:q} {params.cells:q} 2> {log:q}"
