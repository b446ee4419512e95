"""A fit's summary.json, and the warnings that go with it."""

from collections.abc import Iterator

import numpy as np

from ..io.results import Json, plain
from ..morphology.columns import NOISE_MISMATCH
from .fitted import ENOUGH_MOCKS, BankFit, Fit


def sampler_method(fit: Fit) -> str:
    return fit.posterior.diagnostics.get("method", "emcee on the likelihood of the kernel densities")


def _noise_mismatch(fit: Fit) -> bool:
    return bool(np.mean(fit.plan.targets["flag"] & NOISE_MISMATCH != 0) > 0.5)


def summarise(fit: Fit) -> Json:
    plan, galaxies, free = fit.plan, fit.plan.galaxies, fit.posterior.names
    summary: Json = {
        **{name: estimate for name, estimate in fit.estimates.items() if name not in free},
        "mock": galaxies.theta is not None,
        "n_observed": len(plan.targets),
        "targets": galaxies.outcomes(),
        "read": galaxies.notes,
        "noise_mismatch": _noise_mismatch(fit),
        "parameters": {name: {**fit.estimates[name]._asdict(), "set_by": fit.set_by(name)} for name in free},
        "fixed": plan.parameters.fixed,
        "fit": fit.check,
        "sampler": {
            "name": plan.experiment.fit.sampler,
            **fit.posterior.diagnostics,
            "method": sampler_method(fit),
        },
        **({"truth": dict(fit.truth)} if fit.truth else {}),
        "warnings": list(cautions(fit)),
    }
    if isinstance(fit, BankFit):
        mergers = plan.model.population.mergers
        library = plan.model.simulator.library
        batches = fit.likelihood.mocks.batches
        summary |= {
            "headline": fit.headline,
            "definition": {
                "stages": mergers.stages,
                "mass_ratio": mergers.mass_ratio,
                "separation": mergers.separation,
                "separation_unit": "kpc" if mergers.physical else "arcsec",
                "labelled_by_library": bool(library and library.has_mergers),
            },
            "sky": "inserted" if galaxies.sky else "simulated",
            "systematic": fit.systematic,
            "bank": {
                "size": sum(batch.size for batch in batches),
                "effective_size": fit.effective_mocks,
                "keys": [batch.key for batch in batches],
            },
            **({"models": fit.laws} if fit.laws else {}),
        }
        if galaxies.mergers is not None:
            summary["truth"]["mergers_drawn"] = galaxies.mergers.sum()
    return plain(summary)


def cautions(fit: Fit) -> Iterator[str]:
    """What a reader must know before quoting the result."""
    sampler = fit.posterior.diagnostics
    if _noise_mismatch(fit):
        yield (
            "The noise map is over 4 times off the sky's scatter. It only marks gaps here, but check its kind: "
            "weight is inverse variance, rms standard deviation and variance variance."
        )
    if not fit.check.adequate:
        yield (
            f"The model does not fit these galaxies (p = {fit.check.p_value:.2g}); it fails on "
            f"{', '.join(fit.check.at_fault)}. The result may be biased by more than its error. Check the PSF first."
        )
    if "unreachable" in sampler:
        yield (
            f"The simulator does not reach these galaxies: {sampler['unreachable']}. "
            "The fit has not converged, and its intervals mean nothing. Check the simulator, or widen the priors."
        )
    elif not sampler["converged"]:
        yield "The sampler did not converge, so the intervals are unreliable."
    if sampler.get("adjusted") is False:
        yield "No adjustment of ABC was applied, so the intervals are wider than the data need."
    if sampler.get("failed") or sampler.get("failed_mocks"):
        yield (
            f"The simulator failed or gave NaN on {sampler['failed_mocks']:,} mocks, which were left out, "
            f"and {sampler['failed']:,} surveys with too few galaxies were rejected."
            + "".join(f" {count:,} gave {error}." for error, count in sampler["errors"].items())
        )
    if isinstance(fit, BankFit) and fit.effective_mocks < 0.5 * ENOUGH_MOCKS * len(fit.plan.targets):
        yield f"The bank is worth only {fit.effective_mocks:.0f} mocks at the fit; raise fit.bank_size."
    for name in (name for name in fit.headline if name in fit.posterior.names):
        if (set_by := fit.set_by(name)) == "prior":
            yield f"{name} is set by its prior."
        elif set_by != "data":
            yield f"{name} reaches its prior's {set_by}: read it as a limit."
