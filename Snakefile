from snakemake.utils import min_version, validate

min_version("9.27")


configfile: "config/config.yaml"


validate(config, "workflow/schemas/config.schema.yaml", set_default=False)


report: "workflow/report/workflow.rst"


include: "workflow/rules/common.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/search.smk"
include: "workflow/rules/report.smk"
include: "workflow/rules/theorems.smk"
include: "workflow/rules/estimate.smk"


rule all:
    default_target: True
    input:
        collect(rules.table.output, table=TABULATED),
        rules.dataset_table.output,
        rules.figure3.output,
        rules.appendix_c3.output,
        rules.overview.output,
        rules.page.output,
