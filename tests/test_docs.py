import re
import runpy
from pathlib import Path

import pytest
import yaml

from simfit.experiment import Experiment
from simfit.morphology.columns import Flag
from simfit.studies.experiment import BiasExperiment

DOCS = Path(__file__).parents[1] / "docs"


@pytest.mark.parametrize("page", sorted(DOCS.glob("*.md")), ids=lambda path: path.name)
def test_tables_are_current_and_examples_are_valid(page):
    text = page.read_text(encoding="utf-8")
    assert runpy.run_path(str(DOCS / "reference.py"))["refreshed"](text) == text, "run docs/reference.py"
    for example in re.findall(r"```yaml\n(.*?)```", text, re.DOTALL):
        (BiasExperiment if page.name == "bias.md" else Experiment).model_validate(
            {"observed": {"mock": {"n": 10}}, "instrument": {"preset": "sdss-r"}, **yaml.safe_load(example)}
        )


def test_flags_are_listed_in_the_order_of_their_bits():
    section = (DOCS / "statistics.md").read_text(encoding="utf-8").partition("## Flags")[2]
    assert re.findall(r"^\| `(\w+)`", section, re.MULTILINE) == [flag.name for flag in Flag]
