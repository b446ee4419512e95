"""`simfit bias`: from an experiment file to a folder of results."""

from threadpoolctl import threadpool_limits

from ..config.settings import Source, load, title
from ..io.results import Folder, Outcome, Results
from ..parallel import Workers
from ..samples.forward import ForwardModel
from . import products, reporting
from .experiment import BiasExperiment
from .fractions import Fitter, merger_fractions
from .study import BiasStudy

_TABLES = "galaxies", "conditions", "losses", "changes", "regressions", "limits", "biases", "merger_fractions"
_FILES = tuple(f"{name}.ecsv" for name in _TABLES)


def run(
    given: Source, output: Folder, fitter: Fitter, *, workers: Workers = None, overwrite: bool = False
) -> Outcome:
    experiment = load(given, BiasExperiment)
    model = ForwardModel.from_experiment(experiment)
    results = Results.claim(
        output, title(given), "bias", experiment, overwrite, (*_FILES, "correction*.json")
    )
    with threadpool_limits(1):
        study = BiasStudy.prepare(experiment, model, workers)
        views = study.views(workers)
        files, remaining = products.correction_files(study, views)
        fractions, warnings = merger_fractions(experiment, views, fitter, workers)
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
    page = reporting.page(title(given), study, views, files, tables, warnings)
    outcome = results.write(products.summarise(study, tables, files), tables, page)
    for name, correction in files.items():
        correction.write(results.folder / name)
    return outcome
