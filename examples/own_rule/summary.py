import csv
import json
from pathlib import Path

with Path(snakemake.output[0]).open("w", newline="") as file:
    table = csv.writer(file)
    table.writerow(["experiment", snakemake.params.metric])
    for path in map(Path, snakemake.input):
        table.writerow([path.parent.name, json.loads(path.read_text())[snakemake.params.metric]])
