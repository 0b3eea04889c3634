"""The predictors that come with the package, in the order in which they are listed."""

from spa_core.predictors.algorithms.access_rank import AccessRank
from spa_core.predictors.algorithms.active_lezi import ActiveLeZi
from spa_core.predictors.algorithms.adaptive_fxl import AdaptiveFxL
from spa_core.predictors.algorithms.after_last import AfterLast
from spa_core.predictors.algorithms.cpt_plus import CPTPlus
from spa_core.predictors.algorithms.dependency_graph import DependencyGraph
from spa_core.predictors.algorithms.frecency import Frecency
from spa_core.predictors.algorithms.fxl import FxL
from spa_core.predictors.algorithms.ipam import IPAM, JacobsBlockeel
from spa_core.predictors.algorithms.lz78 import LZ78
from spa_core.predictors.algorithms.markov import Frequent, Markov
from spa_core.predictors.algorithms.median import Median
from spa_core.predictors.algorithms.mixer import Mixer
from spa_core.predictors.algorithms.onisi import ONISI
from spa_core.predictors.algorithms.ppm import PPM
from spa_core.predictors.algorithms.ranker import Ranker
from spa_core.predictors.algorithms.recent import Recent
from spa_core.predictors.algorithms.sequential_rules import SequentialRules
from spa_core.predictors.algorithms.session_knn import SessionKNN
from spa_core.predictors.algorithms.soft_voting import SoftVoting
from spa_core.predictors.predictor import Predictor

BUILT_IN: tuple[type[Predictor], ...] = (
    Mixer,
    IPAM,
    ONISI,
    JacobsBlockeel,
    ActiveLeZi,
    FxL,
    AdaptiveFxL,
    PPM,
    LZ78,
    DependencyGraph,
    CPTPlus,
    AccessRank,
    SoftVoting,
    Ranker,
    SequentialRules,
    SessionKNN,
    Markov,
    Frequent,
    Recent,
    AfterLast,
    Frecency,
    Median,
)
