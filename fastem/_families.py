"""What Python knows about each family. Its mathematics is in the kernel."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from fastem._arrays import Floats, as_floats


@dataclass(frozen=True, kw_only=True)
class Family:
    name: str
    code: int  # its place in the kernel's list
    parameters: tuple[str, ...]
    support: Literal["positive", "real", "counts"] = "positive"
    methods: tuple[str, ...] = ("auto", "em")
    scipy_name: str
    scipy_arguments: Callable[..., dict[str, Any]]  # from the parameters
    draw: Callable[..., Any]  # from a Generator, a size and the parameters

    def freeze(self, *params: Any) -> Any:
        """Return the frozen SciPy distribution."""
        import scipy.stats  # slow to import, so only on demand

        return getattr(scipy.stats, self.scipy_name)(**self.scipy_arguments(*params))

    def check_method(self, method: str) -> None:
        if method not in self.methods:
            raise ValueError(f"method must be one of {self.methods}, not {method!r}.")

    def as_parameter(self, option: str, name: str, value: Any) -> Floats:
        """Check the value that the dict called `option` gives to a parameter."""
        if name not in self.parameters:
            raise ValueError(f"{option} names {name!r}; the {self.name} has {self.parameters}.")
        array = as_floats(value, f"{option}[{name!r}]")
        low = 0 if is_positive(name) else -math.inf
        if array.size == 1:  # spare a small fit NumPy's overhead
            valid = low < array.item() < math.inf
        else:
            valid = bool(np.all((array > low) & (array < math.inf)))
        if not valid:
            raise ValueError(f"{option}[{name!r}] must be {'positive and ' * (low == 0)}finite.")
        return array

    def __reduce__(self) -> tuple[Any, ...]:
        return get_family, (self.name,)


def is_positive(parameter: str) -> bool:
    return parameter not in ("mu", "loc")


FAMILIES = {
    family.name: family
    for family in [
        Family(
            name="gamma",
            code=0,
            parameters=("shape", "scale"),
            scipy_name="gamma",
            scipy_arguments=lambda shape, scale: {"a": shape, "scale": scale},
            draw=lambda rng, size, shape, scale: rng.gamma(shape, scale, size),
        ),
    ]
}


def get_family(name: str) -> Family:
    try:
        return FAMILIES[name]
    except (KeyError, TypeError):
        raise ValueError(f"family must be one of {list(FAMILIES)}, not {name!r}.") from None
