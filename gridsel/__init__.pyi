import pathlib

from .errors import GridselError as GridselError
from .forecasting.forecasts import forecast as forecast
from .forecasting.hindcasts import hindcast as hindcast
from .forecasting.leading_patterns import patterns as patterns
from .inputs.grids import regrid as regrid
from .inputs.predictors import BestRegion as BestRegion
from .inputs.predictors import ByLabel as ByLabel
from .inputs.predictors import Concurrent as Concurrent
from .inputs.predictors import EOFs as EOFs
from .inputs.predictors import MultiModel as MultiModel
from .inputs.predictors import Pattern as Pattern
from .inputs.predictors import Product as Product
from .inputs.predictors import Screened as Screened
from .inputs.predictors import Trend as Trend
from .inputs.regions import box_mean as box_mean
from .inputs.regions import mask as mask
from .inputs.regions import region as region
from .inputs.seasons import seasonal as seasonal
from .inputs.zones import zone_means as zone_means
from .io.fields import open_field as open_field
from .io.indices import open_index as open_index
from .io.results import open_result as open_result
from .plots.gallery import gallery as gallery
from .plots.one_map import plot as plot
from .selection.comparison import compare as compare
from .selection.diagnostics import diagnose as diagnose
from .selection.inference import averaged as averaged
from .selection.inference import importance as importance
from .selection.inference import likelihood_ratio as likelihood_ratio
from .selection.maps import select as select
from .selection.overdispersion import family_test as family_test
from .selection.ranking import rank as rank
from .selection.tables import table as table
from .verification.attachments import with_price as with_price
from .verification.attachments import with_skill as with_skill
from .verification.issued import verify as verify
from .verification.noise import noise_test as noise_test
from .verification.scores import score as score
from .verification.systems import system_skill as system_skill

__version__: str
__all__: list[str]
SAMPLE: pathlib.Path
