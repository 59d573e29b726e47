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
    methods: tuple[str, ...] = ("auto", "em", "gradient")
    scipy_name: str
    scipy_arguments: Callable[..., dict[str, Any]]  # from the parameters
    draw: Callable[..., Any]  # from a Generator, a size and the parameters

    def freeze(self, *params: Any, **shift: Any) -> Any:
        """Return the frozen SciPy distribution."""
        import scipy.stats  # slow to import, so only on demand

        return getattr(scipy.stats, self.scipy_name)(**self.scipy_arguments(*params), **shift)

    def check_method(self, method: str) -> None:
        if method == "em" and method not in self.methods:
            raise ValueError(
                f"The {self.name} is not an exponential family, so it has no EM iteration. "
                "Use method='auto'."
            )
        if method not in self.methods:
            raise ValueError(f"method must be one of {self.methods}, not {method!r}.")

    def as_parameter(self, option: str, name: str, value: Any) -> Floats:
        """Check the value that the dict called `option` gives to a parameter."""
        if name not in self.parameters:
            hint = " Give the location as `loc=`." * (name == "loc" and self.support == "positive")
            raise ValueError(
                f"{option} names {name!r}; the {self.name} has {self.parameters}.{hint}"
            )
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
        return (get_family, (self.name,)) if self.code >= 0 else (user_family, (self.parameters,))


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
            draw=lambda rng, size, shape, scale: scale * rng.standard_gamma(shape, size),
        ),
        Family(
            name="weibull",
            code=1,
            parameters=("shape", "scale"),
            methods=("auto", "gradient"),
            scipy_name="weibull_min",
            scipy_arguments=lambda shape, scale: {"c": shape, "scale": scale},
            draw=lambda rng, size, shape, scale: (
                scale * rng.standard_exponential(size) ** (1 / shape)
            ),
        ),
        Family(
            name="loglogistic",
            code=2,
            parameters=("shape", "scale"),
            methods=("auto", "gradient"),
            scipy_name="fisk",
            scipy_arguments=lambda shape, scale: {"c": shape, "scale": scale},
            draw=lambda rng, size, shape, scale: scale * np.exp(rng.logistic(0, 1 / shape, size)),
        ),
        Family(
            name="normal",
            code=3,
            parameters=("mu", "sigma"),
            support="real",
            scipy_name="norm",
            scipy_arguments=lambda mu, sigma: {"loc": mu, "scale": sigma},
            draw=lambda rng, size, mu, sigma: rng.normal(mu, sigma, size),
        ),
        Family(
            name="lognormal",
            code=4,
            parameters=("mu", "sigma"),
            scipy_name="lognorm",
            scipy_arguments=lambda mu, sigma: {"s": sigma, "scale": np.exp(mu)},
            draw=lambda rng, size, mu, sigma: np.exp(rng.normal(mu, sigma, size)),
        ),
        Family(
            name="exponential",
            code=5,
            parameters=("scale",),
            scipy_name="expon",
            scipy_arguments=lambda scale: {"scale": scale},
            draw=lambda rng, size, scale: rng.exponential(scale, size),
        ),
        Family(
            name="poisson",
            code=6,
            parameters=("mean",),
            support="counts",
            scipy_name="poisson",
            scipy_arguments=lambda mean: {"mu": mean},
            draw=lambda rng, size, mean: rng.poisson(mean, size),
        ),
    ]
}


def user_family(parameters: tuple[str, ...]) -> Family:
    """Describe a density that the user has written. SciPy does not have it, and it has no draws."""
    return Family(
        name="user-defined",
        code=-1,
        parameters=parameters,
        support="real",
        scipy_name="",
        scipy_arguments=dict,
        draw=dict,
    )


def get_family(name: str) -> Family:
    try:
        return FAMILIES[name]
    except (KeyError, TypeError):
        raise ValueError(f"family must be one of {list(FAMILIES)}, not {name!r}.") from None
