rule data:
    input:
        like=template_data,
    output:
        statistics=f"{DATA}/statistics.json",
    log:
        f"{DATA}.log",
    # The time left depends on the data's size.
    priority: 1
    # Compute nodes often have no network.
    localrule: True
    conda:
        "../../envs/reale.yaml"
    params:
        source=lambda wildcards: json.dumps(source(wildcards.dataset).parameters, sort_keys=True),
    shell:
        "python -m reale.experiment data {wildcards.dataset:q} {params.source:q} {output:q} {input:q} 2> {log:q}"
