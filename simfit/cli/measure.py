"""`simfit measure`."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from ..errors import InputError
from .common import Fwhm, Hdu, OverwriteFile, Scheduler, TableFile, Workers, warn


def _map_option(text: str) -> Any:
    return typer.Option(metavar="FILE", help=text, show_default=False)


def measure(
    images: Annotated[
        list[Path],
        typer.Argument(
            help="FITS images or a cube: files, folders, globs, or a pattern with {id}.", show_default=False
        ),
    ],
    output: TableFile,
    hdu: Hdu = None,
    catalog: Annotated[Path | None, _map_option("Targets, by pixel or sky position, or by id.")] = None,
    segmap: Annotated[Path | None, _map_option("Labels; without them, sources are detected.")] = None,
    mask: Annotated[Path | None, _map_option("Non-zero where pixels are to be ignored.")] = None,
    weight: Annotated[Path | None, _map_option("A map of inverse variance.")] = None,
    rms: Annotated[Path | None, _map_option("A map of standard deviation (statmorph's weightmap).")] = None,
    variance: Annotated[Path | None, _map_option("A map of variance.")] = None,
    sigma: Annotated[float | None, typer.Option(help="Noise per pixel.  [default: measured]")] = None,
    sky: Annotated[float | None, typer.Option(help="Sky level to subtract.  [default: measured]")] = None,
    zero_point: Annotated[
        float | None, typer.Option(help="For AB magnitudes.  [default: the header's]")
    ] = None,
    fwhm: Fwhm = None,
    central: Annotated[
        bool, typer.Option("--central", help="Only the source at each image's centre.")
    ] = False,
    statistics: Annotated[
        list[str] | None,
        typer.Option(metavar="NAMES", help="Columns or letters, such as G,M20.  [default: all]"),
    ] = None,
    errors: Annotated[int, typer.Option(metavar="N", help="Error bars from N noise realisations.")] = 0,
    seed: Annotated[int, typer.Option(min=0, help="For those realisations.")] = 0,
    footprint: Annotated[
        str, typer.Option(metavar="segment|quantile|statmorph", help="Where M, I and D are measured.")
    ] = "segment",
    eta: Annotated[
        float, typer.Option(help="Surface-brightness ratio that ends the quantile footprint.")
    ] = 0.2,
    blend: Annotated[
        float, typer.Option(help="Quantile that a clump must reach to join that footprint.")
    ] = 0.9,
    smoothing: Annotated[float, typer.Option(help="Sigma in pixels of the smoothing before I and D.")] = 1.0,
    threshold: Annotated[
        float, typer.Option(help="Detection threshold, in sigmas of the filtered image.")
    ] = 2.5,
    min_area: Annotated[int, typer.Option(help="Fewest pixels in a detection.")] = 10,
    contrast: Annotated[
        float | None,
        typer.Option(
            help="Share of the flux from which a branch is deblended.  "
            "[default: 0.05; 1, which keeps pairs whole, for a cube, --central or --catalog]"
        ),
    ] = None,
    report: Annotated[
        bool,
        typer.Option(
            "--report", help="Write a gallery: to the .html name that follows, or beside the table."
        ),
    ] = False,
    diagnostics: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Draw a figure for every source.")
    ] = None,
    correction: Annotated[
        Path | None, _map_option("A correction from simfit bias; adds NAME_corrected columns.")
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    overwrite: OverwriteFile = False,
) -> None:
    """Measure the morphology of the sources in images."""
    from ..io.files import check_folder, check_replaceable
    from ..measuring.measure_files import TABLE_COLUMNS, measure_files, remarks
    from ..measuring.measurement import make_detector, make_measurer
    from ..parallel import cluster
    from ..studies.corrections import Correction
    from ..survey.catalogues import read_catalogue
    from ..survey.headers import Calibration
    from ..survey.inputs import Inputs
    from ..survey.table_output import check_table_path, write_table

    page = next((path for path in images if report and path.suffix == ".html"), output.with_suffix(".html"))
    given = {"segmap": segmap, "mask": mask, "weight": weight, "rms": rms, "variance": variance}
    catalogue = read_catalogue(catalog) if catalog else None
    inputs = Inputs.find(
        [path for path in images if path != page],
        catalogue,
        hdu,
        {kind: path for kind, path in given.items() if path},
    )
    read = [*inputs.files, *filter(None, [catalog, correction])]
    check_table_path(output, read, TABLE_COLUMNS, overwrite)
    if report:
        check_folder(page.parent, page)
        check_replaceable([page], read, overwrite)
    fitted = Correction.read(correction) if correction else None
    stated = Calibration(zero_point=zero_point, fwhm=fwhm)
    if fitted and contrast is None:
        contrast = fitted.options.get("contrast")
    detector = make_detector(
        threshold, min_area, contrast, targets=central or bool(catalogue) or inputs.is_cube
    )
    settings = {
        "footprint": footprint,
        "eta": eta,
        "blend": blend,
        "smoothing": smoothing,
        "sky": sky,
        "sigma": sigma,
    }
    measurer = make_measurer(
        ",".join(statistics) if statistics else None, detector, errors, seed, workers, **settings
    )
    if fitted:
        measurer = fitted.prepare(measurer)
        fitted.check([inputs.first.calibration.updated(stated)], math.nan, str(images[0]))
    gallery = None
    if report or diagnostics:
        if scheduler:
            raise InputError(
                "--report and --diagnostics draw from the pixels as they are measured, so not with --scheduler"
            )
        from ..measuring.gallery import Gallery, check_figures

        if diagnostics:
            check_figures(diagnostics, inputs.ids, overwrite)
        gallery = Gallery(measurer.settings, diagnostics)
    with cluster(scheduler, workers) as where:
        table, calibrations = measure_files(
            inputs,
            catalogue,
            replace(measurer, workers=where),
            central=central,
            stated=stated,
            observer=gallery,
        )
    beyond = fitted.apply(table, calibrations, str(images[0])) if fitted else []
    write_table(table, output)
    summary, warnings = remarks(table)
    if catalogue:
        typer.echo(catalogue.describe())
    typer.echo(f"{summary} Wrote {output}")
    warn(warnings + beyond)
    if gallery and report:
        gallery.page(table, output.stem).write(page)
        typer.echo(f"Report: {page}")


COMMANDS = (measure,)
