"""The manual's examples run, its tables are current, and the shipped experiments are valid."""

import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pytest
import statmorph
import typer
import yaml
from astropy.io import fits
from astropy.table import Table
from scenery import galaxies, gaussian

import simfit
from simfit.cli import app
from simfit.config.experiment import Experiment
from simfit.labels.schema import Annotation, Classification
from simfit.labels.zoo.tree import Tree
from simfit.morphology.columns import Flag
from simfit.studies.experiment import BiasExperiment

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SCHEMAS = {
    "tasks": Tree,
    "bias": BiasExperiment,
    "annotators": Annotation,
    "votes": Classification,
    "zoo": Classification,
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def commands(page):
    lines = (line for block in blocks(page, "sh") for line in block.splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("simfit")]


def check_experiment(text):
    given = yaml.safe_load(text)
    schema = next((schema for key, schema in SCHEMAS.items() if key in given), Experiment)
    if issubclass(schema, Experiment):
        given = {"observed": {"images": "stamps.fits"}, "instrument": {"preset": "sdss-r"}, **given}
    assert schema.model_validate(given).model_fields_set >= given.keys()


@pytest.mark.parametrize("path", sorted(ROOT.glob("experiments/*.yaml")), ids=lambda path: path.name)
def test_shipped_experiments(path):
    check_experiment(path.read_text(encoding="utf-8"))


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_tables_links_experiments_and_commands(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for example in blocks(page, "python"):
        if module := re.match(r"# (\w+\.py)", example):
            Path(module[1]).write_text(example)
    text = page.read_text(encoding="utf-8")
    assert runpy.run_path(str(ROOT / "docs/reference.py"))["refreshed"](text) == text, "run docs/reference.py"
    for target, heading in re.findall(r"\]\(([\w/.-]+)(?:#([\w-]+))?\)", text):
        headings = re.findall(rb"^#+ (.*)", (page.parent / target).read_bytes(), re.MULTILINE)
        assert not heading or heading.encode() in [one.lower().replace(b" ", b"-") for one in headings]
    for example in blocks(page, "yaml"):
        check_experiment(example)
    for name, *words in commands(page):
        known = {
            flag
            for option in typer.main.get_command(app).commands[name].params
            for flag in option.opts + option.secondary_opts
        }
        assert set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", " ".join(words))) <= known


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, "python") and page.stem not in ("tutorial", "python")],
    ids=lambda path: path.name,
)
def test_python_examples_run(page):
    stack, segmaps = galaxies(2)
    given = {
        "simfit": simfit,
        "statmorph": statmorph,
        "stack": stack,
        "image": stack[0],
        "segmap": segmaps[0],
    }
    given |= {"rms": np.ones_like(stack[0]), "mask": np.zeros(stack[0].shape, bool)}
    made = dict(given)
    for example in blocks(page, "python"):
        exec(example, made)
    assert made.keys() - given.keys() - {"__builtins__"}


@pytest.mark.slow
def test_the_tutorial(cli, short_chains):
    page, (stamps, _) = ROOT / "docs/tutorial.md", galaxies(36)
    for stamp in stamps[::4]:
        stamp += gaussian(2.5, 56, 48, side=84) * 0.6 * stamp.sum() / gaussian(2.5, 56, 48, side=84).sum()
    fits.writeto("mosaic.fits", 0.01 * np.vstack([np.hstack(row) for row in np.split(stamps, 6)]))
    fits.writeto("weight.fits", np.full((504, 504), 1e4))
    fits.writeto("psf.fits", gaussian(1.27, 10, 10, side=21))
    y, x = 84 * np.array(np.divmod(np.arange(36), 6)) + 41.5
    Table({"id": np.arange(36), "x": x, "y": y, "redshift": np.ones(36)}).write("targets.csv")
    Path("survey.yaml").write_text(blocks(page, "yaml")[0])
    for words in commands(page):
        assert cli(*words)[0] == 0
    made = {}
    exec(blocks(page, "python")[0], made)
    assert made["summary"]["n_observed"] >= 30
    paired = made["likely"]["id"].astype(int) % 4 == 0
    assert paired.sum() >= 5 and paired.mean() > 0.7


def test_flags_are_listed_in_the_order_of_their_bits():
    section = (ROOT / "docs/statistics.md").read_text(encoding="utf-8").partition("## Flags")[2]
    assert re.findall(r"^\| `(\w+)`", section, re.MULTILINE) == [flag.name for flag in Flag]
