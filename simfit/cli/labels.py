"""The commands of the labelled route."""

from pathlib import Path
from typing import Annotated

import typer

from ..report.text import aligned
from .common import (
    ExperimentFile,
    Folder,
    Fwhm,
    Hdu,
    Overwrite,
    OverwriteFile,
    TableFile,
    Workers,
    conclude,
    warn,
)

_Inputs = Annotated[
    list[Path],
    typer.Argument(
        help="A table; or FITS, JPEG, PNG or TIFF images: files, folders or globs.", show_default=False
    ),
]
_Catalog = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Ids of stamps, or positions in mosaics.")
]
_Id = Annotated[str | None, typer.Option("--id", help="A table's id column, if it has an unusual name.")]


def classify(
    experiment: ExperimentFile,
    output: Folder = None,
    shuffle: Annotated[
        bool, typer.Option("--shuffle", help="Deal the votes out at random, as a null test.")
    ] = False,
    workers: Workers = None,
    overwrite: Overwrite = False,
) -> None:
    """Train classifiers on votes, score them, and save a model."""
    from ..labels import classify as workflow

    conclude(workflow.classify(experiment, output, shuffle=shuffle, workers=workers, overwrite=overwrite))


def predict(
    model: Annotated[
        Path, typer.Argument(help="The model.npz of simfit classify, or its folder.", show_default=False)
    ],
    inputs: _Inputs,
    output: TableFile,
    catalog: _Catalog = None,
    hdu: Hdu = None,
    segmap: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Labels, in place of detection.")
    ] = None,
    id_column: _Id = None,
    uncertain: Annotated[
        int, typer.Option(metavar="N", min=0, help="List the N least certain galaxies.")
    ] = 0,
    fwhm: Fwhm = None,
    workers: Workers = None,
    overwrite: OverwriteFile = False,
) -> None:
    """Apply a saved model to images or to a table."""
    from ..labels import predict as workflow
    from ..labels.model import TrainedModel, least_certain
    from ..survey.table_output import write_table

    trained = TrainedModel.load(model)
    workflow.check_output(output, overwrite, *inputs, catalog, segmap)
    maps = {"segmap": segmap} if segmap else None
    galaxies = workflow.open_galaxies(inputs, id_column, catalog=catalog, hdu=hdu, maps=maps, fwhm=fwhm)
    found = workflow.apply(trained, galaxies, workers)
    write_table(found.table, output)
    if uncertain:
        rows = least_certain(found.table, found.questions, uncertain)
        cells = ([*row[:3], f"{row[3]:.3f}"] for row in rows.iterrows())
        typer.echo(aligned([["Question", "Id", "Class", "Certainty"], *cells]))
    for name, fraction in found.fractions.items():
        typer.echo(fraction.in_words(name))
    warn(found.warnings)
    typer.echo(f"Classified {len(found.table):,} galaxies. Wrote {output}")


def annotators(
    experiment: ExperimentFile, output: Folder = None, workers: Workers = None, overwrite: Overwrite = False
) -> None:
    """Find how the risk falls with the number of annotators."""
    from ..labels import annotators as workflow

    conclude(workflow.annotators(experiment, output, workers=workers, overwrite=overwrite))


def novelty(
    inputs: _Inputs,
    output: TableFile,
    statistics: Annotated[
        str | None,
        typer.Option(
            metavar="NAMES", help="Columns or letters, such as A,I,D.  [default for images: features]"
        ),
    ] = None,
    catalog: _Catalog = None,
    hdu: Hdu = None,
    id_column: _Id = None,
    workers: Workers = None,
    overwrite: OverwriteFile = False,
) -> None:
    """Rank galaxies by how peculiar they are, without labels."""
    from ..labels import predict as workflow
    from ..survey.table_output import write_table

    workflow.check_output(output, overwrite, *inputs, catalog)
    galaxies = workflow.open_galaxies(inputs, id_column, catalog=catalog, hdu=hdu)
    table, warnings = workflow.rank_novelty(galaxies, (statistics or "").replace(",", " ").split(), workers)
    write_table(table, output)
    warn(warnings)
    typer.echo(
        f"Ranked {len(table):,} galaxies; the most peculiar are {', '.join(table['id'][:5])}. Wrote {output}"
    )


COMMANDS = (classify, predict, annotators, novelty)
