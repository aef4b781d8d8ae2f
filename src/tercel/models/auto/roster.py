"""The members of the blend, in the order in which a short time limit should reach them."""

from dataclasses import replace
from functools import partial

from tercel.kernels.formulas import Linear, Radial
from tercel.models.auto.boosting import Boosted
from tercel.models.auto.coordinates import Bent, Turned
from tercel.models.auto.evidence import Term
from tercel.models.auto.machines import KernelMember
from tercel.models.auto.members import Member, Ridge

TINY = 30  # rows

_plain = partial(Bent, pieces=1)
_curved = partial(Bent, pieces=8, spread=0.5)
_stepped = partial(Bent, pieces=16, spread=0.7, apart=True)
_LINE = Term(Linear(), _plain, 0.14)

CURVED = KernelMember(
    "Matérn and Laplace kernels on warped inputs",
    (Term(Radial("matern52"), _curved, 1, 0.3), Term(Radial("laplace"), _curved, 0.14, 0.7), _LINE),
)
TURNED = KernelMember(
    "a Gaussian kernel on learned directions",
    (Term(Radial("rbf"), Turned, 1, 0.3), Term(Radial("laplace"), _plain, 0.14, 0.4), _LINE),
)
SKEWED = replace(CURVED, title="kernels on warped inputs and target", bent=True)
STEPPED = KernelMember(
    "a kernel on learned steps", (Term(Radial("rbf"), _stepped, 1, 0.5), _LINE), evaluations=25
)


def roster(rows: int) -> dict[str, Member]:
    if rows <= TINY:
        small = KernelMember("a Matérn kernel", (Term(Radial("matern52"), _plain, 1, 0.3), _LINE))
        return {"linear": Ridge(), "matern": replace(small, evaluations=12)}
    return {
        "linear": Ridge(),
        "boosted": Boosted(),
        "curved": CURVED,
        "turned": TURNED,
        "skewed": SKEWED,
        "stepped": STEPPED,
    }
