from .api import run as run
from .errors import InputError as InputError
from .fit.calibration import calibrate as calibrate
from .fit.result import FitResult as FitResult
from .fit.result import load_fit as load_fit
from .fit.simulation import simulate as simulate
from .fit.workflow import infer as infer
from .inference.any_simulator import abc as abc
from .labels.predict import predict as predict
from .labels.training import train as train
from .labels.wndchrm import features as features
from .measuring.measurement import measure as measure
from .report.style import show as show
from .studies.compare import compare as compare
from .studies.spaces import divergence as divergence
from .studies.spaces import reduce as reduce
from .studies.trend import trend as trend

__version__: str
