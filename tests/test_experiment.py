"""A wrong experiment file gets one message that names the key and what is allowed."""

from pathlib import Path

import pytest

from simfit import InputError
from simfit.config.experiment import load_experiment
from simfit.config.priors import Parameters
from simfit.samples.forward import ForwardModel

GOOD = "observed: {mock: {n: 100}}\ninstrument: {preset: hst-wfc3-f160w}\n"


def load(tmp_path, text):
    path = tmp_path / "experiment.yaml"
    path.write_text(text, encoding="utf-8")
    return load_experiment(path)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (GOOD + "selektion: {}", ["selektion", "did you mean 'selection'"]),
        (GOOD + "selection: {magnitude: [25, 18]}", ["selection.magnitude", "low under high"]),
        (GOOD + "selection: {magnitude: [25]}", ["selection.magnitude", "two numbers"]),
        (GOOD + "parameters: {f1: 0}", ["parameters", "'f1'", "f0"]),
        (GOOD + "parameters: {f0: {gamma: [1, 2]}}", ["parameters.f0", "gamma", "log_uniform"]),
        (GOOD + "parameters: {f0: [0, 1]}", ["parameters.f0", "uniform"]),
        (GOOD + "parameters: {f0: {uniform: [0, 2]}}", ["f0", "[0, 1]"]),
        (GOOD + "parameters: {f0: {log_uniform: [0, 1]}}", ["parameters.f0.log_uniform", "greater than 0"]),
        (GOOD + "parameters: {m: .nan}", ["parameters.m", "finite"]),
        (GOOD + "model: {mergers: {mass_ratio: [1, 4]}}", ["model.mergers.mass_ratio", "at most 1"]),
        (GOOD + "comparison: {divergence: emd}", ["comparison.divergence", "hellinger"]),
        (GOOD + "fit: {bank_size: 1e12}", ["fit.bank_size", "30000000"]),
        (GOOD + "instrument: {}", ["line 3", "twice"]),
        (GOOD + "parameters:\n  f0: 0,04", ["parameters.f0", "point"]),
        (GOOD + "model: {redshift_bins: [0,5, 6]}", ["line 3", "0,5 could be one number or two"]),
        (GOOD + "model:\n  mergers:\n    observability_gyr: 1:30", ["observability_gyr", "number"]),
        (GOOD + "parameters:\n\tf0: 0.04", ["line 4", "tabs"]),
        ("seed:\N{NO-BREAK SPACE}1\n" + GOOD, ["no-break spaces"]),
        (GOOD + "a: &a [1]\nb: [" + "*a, " * 30 + "]", ["aliases"]),
        (GOOD + "seed: " + "[" * 9000, ["not YAML"]),
        (GOOD + "seed: [1", ["line 3"]),
        (GOOD + "seed: !!python/object/apply:os.getcwd []", ["line 3", "constructor"]),
        (GOOD + "#" * 200_000, ["100,000 bytes"]),
        (GOOD.replace("hst-wfc3-f160w", "hubble"), ["instrument.preset", "jwst-nircam-f200w"]),
        (GOOD.replace("{mock: {n: 100}}", "{}"), ["observed", "'images' or 'mock'"]),
        ("observed: {mock: {n: 100}}", ["instrument", "required"]),
        ("", ["observed"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_messages(tmp_path, text, words):
    with pytest.raises(InputError) as raised:
        load(tmp_path, text)
    assert all(word in str(raised.value) for word in words), str(raised.value)
    assert "\n" not in str(raised.value)


def test_a_file_from_windows_with_counts_as_powers(tmp_path):
    assert load(tmp_path, "\ufeff" + GOOD.replace("100", "1e2").replace("\n", "\r\n")) == load(tmp_path, GOOD)


def test_a_leading_zero_does_not_make_a_number_octal(tmp_path):
    assert load(tmp_path, GOOD.replace("100", "0100") + "seed: 010").seed == 10
    assert load(tmp_path, GOOD.replace("100", "0100")) == load(tmp_path, GOOD)


def test_paths_are_relative_to_the_file(tmp_path):
    experiment = load(tmp_path, GOOD.replace("{mock: {n: 100}}", "{images: 'données 1/a.fits'}"))
    assert experiment.observed.images == tmp_path / "données 1" / "a.fits"


def test_each_kind_of_prior(tmp_path):
    text = "parameters: {f0: {log_uniform: [1e-3, 0.1]}, m: {normal: [1, 2]}, roundness: 0, "
    text += "flat_share: {normal: [0, 1]}}"
    given = load(tmp_path, GOOD + text)
    parameters = Parameters.from_priors(given.model.population.parameters, given.parameters, {})
    priors = parameters.priors.distributions
    assert parameters.fixed == {"roundness": 0}
    assert (priors["f0"].median(), priors["m"].mean(), priors["m"].std()) == pytest.approx((0.01, 1, 2))
    assert priors["flat_share"].support() == (0, 1)


def test_overrides_replace_a_presets_fields(tmp_path):
    text = GOOD.replace("f160w}", "f160w, fwhm: 0.3, depth: {magnitude: 28.4, radius_arcsec: 0.17}}")
    model, usual = (ForwardModel.from_experiment(load(tmp_path, given)) for given in (text, GOOD))
    assert model.instrument.pixel_noise == pytest.approx(usual.instrument.pixel_noise / 10**0.4)
    assert model.population.mergers.separation == (0.75, 1.5)


@pytest.mark.parametrize(
    "path", sorted((Path(__file__).parents[1] / "experiments").glob("*.yaml")), ids=lambda path: path.stem
)
def test_init_writes_each_shipped_experiment_once(cli, path):
    assert cli("init", path.stem)[0] == 0
    assert Path(path.name).read_bytes() == path.read_bytes()
    assert cli("init", path.stem) == (1, f"Error: {path.name} exists already; move it first\n")
