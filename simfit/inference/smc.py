"""ABC by sequential Monte Carlo, with an adaptive tolerance, and the adjustments that can follow it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .conditioning import MixtureAdjustment
from .posterior import Posterior, effective_size
from .priors import Priors
from .proposals import Mixture
from .regression import RegressionAdjustment
from .run import Adjustment, Problem, Run
from .simulations import Simulations

Adjust = bool | Literal["regression", "mixture"]
"""An adjustment by name; True for the first of them that holds, and False for none."""

ADJUSTMENTS = {one.name: one for one in (RegressionAdjustment(), MixtureAdjustment())}

_GENERATIONS = 12  # in half of the budget
_SPREAD = 8  # times the usual sample, from which proposals are made once a mixture will do the adjusting
_DRAWS = 8000  # of an unadjusted sample, which is worth 1,000 at most
_WIDENING = 1.5  # of a proposal's variance, shared among the parameters
_FITTED = 4000  # draws that a proposal is fitted to
_ACCEPTED, _MOST_ACCEPTED = (
    1 / 6,
    1000,
)  # of a generation: the tolerance falls fast, and a proposal is still fitted


def _chosen(adjust: Adjust, numbers: int) -> Sequence[Adjustment]:
    """Those that were asked for, and can take data sets of so many numbers."""
    if adjust not in (True, False, *ADJUSTMENTS):
        raise InputError(f"adjust must be True, False or one of {', '.join(ADJUSTMENTS)}, not {adjust!r}")
    asked = [one for name, one in ADJUSTMENTS.items() if adjust in (True, name)]
    able = [one for one in asked if not 0 < one.longest_data < numbers]
    if asked and not able:
        raise InputError(
            f"the {adjust} adjustment takes data sets of up to {asked[0].longest_data} numbers, not {numbers}"
        )
    return able


def abc_smc(
    problem: Problem,
    priors: Priors,
    budget: int,
    rng: np.random.Generator,
    *,
    adjust: Adjust = True,
    quick: bool = False,
    advance: Callable[[int], None] = lambda simulations: None,
) -> Posterior:
    """Sample the posterior with at most ``budget`` simulations. Its diagnostics name the ``adjustment`` that ran.

    Half of the budget lowers the tolerance. An adjustment may take the rest, or else that lowers it further.
    A sample that matches the data exactly, as discrete data allow, is not adjusted.
    """
    adjustments, batch = _chosen(adjust, problem.observed.size), budget // (2 * _GENERATIONS)
    size = float(np.clip(_ACCEPTED * batch, 4 * len(priors) + 10, _MOST_ACCEPTED))
    kept = problem.observed.size if any(one.longest_data for one in adjustments) else 0
    simulations, proposal = Simulations(len(priors), kept), None
    run = Run(
        problem=problem,
        priors=priors,
        budget=budget,
        rng=rng,
        advance=advance,
        size=size,
        kept=kept,
        quick=quick,
        simulations=simulations,
    )

    def record(data: NDArray) -> NDArray:
        return np.column_stack(
            [problem.distance(data), (data - problem.observed).reshape(len(data), -1)[:, :kept]]
        )

    while run.spent + batch <= budget:
        draws = rng.standard_normal((batch, len(priors))) if proposal is None else proposal.sample(batch, rng)
        rows = run.simulate(priors.values(draws), record)
        simulations.add(draws, rows, priors.log_density if proposal is None else proposal.log_density)
        if len(simulations) < size:
            if run.spent >= budget // 4:
                raise InputError(
                    f"{run.spent - len(simulations):,} of the first {run.spent:,} simulations failed or gave NaN"
                )
            continue
        accepted, tolerance = simulations.accept(size)
        # A mixture of regressions needs a spread of data more than a small tolerance.
        near = simulations.accept(_SPREAD * size)[0] if kept and run.spent > budget // 2 else accepted
        fitted = partial(
            Mixture, rng.choice(near.z, _FITTED, p=near.weights), size, widening=1 + _WIDENING / len(priors)
        )
        proposal = fitted(wings=True)
        run.tolerances.append(tolerance)
        # Counts rule out some discrete values altogether, which a normal likelihood never does.
        exact = tolerance == 0 or (priors.discrete.any() and accepted.matched.any())
        for one in adjustments if not exact and run.spent == _GENERATIONS * batch else ():
            if posterior := one.halfway(run, fitted()):
                return _recorded(posterior, run, one, {})
    worth = effective_size(accepted.weights)
    diagnostics = {"converged": bool(worth >= 0.99 * size), "effective_draws": worth}
    for one in adjustments if tolerance > 0 else ():
        if posterior := one.at_end(run):
            return _recorded(posterior, run, one, diagnostics)
    z = rng.choice(accepted.z, _DRAWS, p=accepted.weights)
    return _recorded(Posterior(priors.names, priors.values(z)[None], {}, rng), run, None, diagnostics)


def _recorded(
    posterior: Posterior, run: Run, adjustment: Adjustment | None, more: dict[str, Any]
) -> Posterior:
    learned = " on summaries learned as by Fearnhead and Prangle (2012)" * run.simulations.are_summarised
    posterior.diagnostics.update(
        **more,
        simulations=run.spent,
        tolerances=run.tolerances,
        adjusted=adjustment is not None,
        adjustment=adjustment.name if adjustment else None,
        method=f"ABC-SMC{learned}, "
        + (f"adjusted by {adjustment.method}" if adjustment else "with no adjustment"),
    )
    return posterior
