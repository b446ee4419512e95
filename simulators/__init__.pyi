from .population.latents import Latent as Latent
from .population.laws import MergerLaw as MergerLaw
from .population.parameters import Parameter as Parameter
from .population.parts import Part as Part
from .stamps import degrade as degrade
from .stamps import preset as preset
from .stamps import render_merger as render_merger
