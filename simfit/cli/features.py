"""`simfit features`."""

from pathlib import Path
from typing import Annotated

import typer

from .common import Hdu, OverwriteFile, TableFile, Workers, warn

_NAMED = 10


def features(
    images: Annotated[
        list[Path],
        typer.Argument(
            help="JPEG, PNG, TIFF or FITS pictures, each centred on a galaxy: files, folders, globs or a cube.",
            show_default=False,
        ),
    ],
    output: TableFile,
    hdu: Hdu = None,
    frame: Annotated[
        bool, typer.Option(help="Widen the view until the galaxy fits, or take it whole.")
    ] = True,
    first_view: Annotated[
        int, typer.Option(metavar="PIXELS", help="The width that framing starts from.")
    ] = 120,
    polar: Annotated[bool, typer.Option(help="Add the polar family to Wndchrm's 2,919 values.")] = True,
    workers: Workers = None,
    overwrite: OverwriteFile = False,
) -> None:
    """Compute the Wndchrm features of pictures. Run it again to resume."""
    from ..labels.wndchrm.extraction import Extractor
    from ..labels.wndchrm.streaming import find_pictures
    from ..labels.wndchrm.writing import write_features

    extractor, pictures = Extractor(first_view if frame else None, polar), find_pictures(images, hdu)
    tally = write_features(pictures, output, extractor, workers, overwrite)
    count, failed = len(pictures) - len(tally.problems), len(tally.problems)
    reused = f" ({tally.reused:,} from the cache)" if tally.reused else ""
    typer.echo(
        f"{len(extractor.names):,} features of {count:,} image{'s' * (count != 1)}{reused}. Wrote {output}"
    )
    if failed:
        warn([*tally.problems[:_NAMED], f"Rows of NaN, flagged unreadable: {failed:,} of {len(pictures):,}."])


COMMANDS = (features,)
