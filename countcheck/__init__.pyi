from .bootstrap.checks import check as check
from .bootstrap.diagnostics import flag_rate as flag_rate
from .bootstrap.genes import check_genes as check_genes
from .clustering.audits import audit as audit
from .clustering.markers import Markers as Markers
from .clustering.nulls import fit_null as fit_null
from .clustering.pipeline import StandardPipeline as StandardPipeline
from .data.examples import example_counts as example_counts
from .data.readers import read_counts as read_counts
from .exact.conditional import exact_zero_test as exact_zero_test
from .exact.zeros import zero_count as zero_count
from .models.families import Poisson as Poisson
from .models.families import NB as NB
from .models.families import ZIP as ZIP
from .models.families import ZINB as ZINB
from .models.families import HurdlePoisson as HurdlePoisson
from .models.families import HurdleNB as HurdleNB
from .models.fitting import fit as fit
from .remedies.calibrated import calibrated_markers as calibrated_markers
from .remedies.selective import selective_test as selective_test
from .remedies.splitting import SplitPipeline as SplitPipeline

__version__: str
