"""`simfit bias`: from an experiment file to a folder of results."""

from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from ..config.settings import Source, load, title
from ..fit.setup import Setup
from ..io.results import Results
from ..parallel import Workers
from . import products, reporting
from .experiment import BiasExperiment
from .fractions import merger_fractions
from .views import BiasStudy

_TABLES = (
    "galaxies",
    "conditions",
    "losses",
    "changes",
    "regressions",
    "limits",
    "biases",
    "merger_fractions",
)
_FILES = tuple(f"{name}.ecsv" for name in _TABLES)


def run(
    given: Source, output: Path | None = None, *, workers: Workers = None, overwrite: bool = False
) -> tuple[Path, dict[str, Any]]:
    """Run a bias study, and return its folder and its summary."""
    experiment = load(given, BiasExperiment)
    setup = Setup.from_experiment(experiment)
    results = Results.claim(
        output, title(given), "bias", experiment, overwrite, (*_FILES, "correction*.json")
    )
    with threadpool_limits(1):
        study = BiasStudy.prepare(experiment, setup, workers)
        views = study.views(workers)
        files, remaining = products.correction_files(study, views)
        fractions, warnings = merger_fractions(experiment, views, study.galaxies, workers)
    made = (
        products.galaxies(study, views),
        products.conditions(views),
        products.losses(views),
        *products.dependence(study, views),
        products.limits(study, views),
        products.biases(study, views, remaining),
        fractions,
    )
    tables = dict(zip(_FILES, made, strict=True))
    summary = products.summarise(study, tables, files, warnings)
    summary = results.write(summary, tables, reporting.page(title(given), study, views, summary, tables))
    for name, correction in files.items():
        correction.write(results.folder / name)
    return results.folder, summary
