# What users ask for: an experiment, one of its files, or the report on a suite.


localrules:
    made_inputs,
    publish,
    model,
    milestone,
    unknown_experiment,


checkpoint made_inputs:
    """Wait for what decides on further steps: files that other rules make, or a wave of trials."""
    input:
        PADDOCK.made_inputs,
    output:
        touch("results/store/inputs/{name}"),


rule publish:
    """Copy the current models, plots and numbers to results/NAME/, with a page and a manifest."""
    input:
        steps=PADDOCK.all_steps,
        members=PADDOCK.members,
    output:
        done="results/{name}/done",
        metrics="results/{name}/metrics.json",
        manifest="results/{name}/manifest.json",
        page=report("results/{name}/index.html", category="Pages", labels={"experiment": "{name}"}),
    log:
        "results/{name}/steps/publish.log",
    wildcard_constraints:
        name=PADDOCK.experiments,
    conda:
        PADDOCK.conda
    threads: 1
    resources:
        mem_mb=300,
    shell:
        PADDOCK.run("publish.py", call="{output.done:q}")


rule model:
    """The final model, which only some experiments have."""
    input:
        done=PADDOCK.published_with_model,
    output:
        model="results/{name}/model_final.pth",
    log:
        "results/{name}/steps/model.log",
    wildcard_constraints:
        name=PADDOCK.experiments,
    conda:
        PADDOCK.conda
    threads: 1
    resources:
        mem_mb=300,
    shell:
        PADDOCK.run("publish_file.py", call="{output.model:q}")


rule milestone:
    """Build only as far as one round, generation or stage, and copy out its file."""
    input:
        steps=PADDOCK.steps_to_milestone,
    output:
        file="results/{name}/{file}",
    log:
        "results/{name}/steps/{file}.log",
    wildcard_constraints:
        name=PADDOCK.experiments,
        file=r"(?:round|generation)_\d+\.json|prior\.npz|costs\.npy|certificate\.json|test\.json",
    conda:
        PADDOCK.conda
    threads: 1
    resources:
        mem_mb=300,
    shell:
        PADDOCK.run("publish_file.py", call="{output.file:q}")


rule unknown_experiment:
    """Say which experiment may have been meant."""
    input:
        PADDOCK.refuse,
    output:
        "results/{name}/done",
    wildcard_constraints:
        name=f"(?!{PADDOCK.experiments}/)[^/]+",


onstart:
    PADDOCK.on_start()


onerror:
    PADDOCK.on_error()


onsuccess:
    PADDOCK.on_success()
