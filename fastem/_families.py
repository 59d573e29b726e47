"""What Python knows about each family. Its mathematics is in the kernel."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Family:
    name: str
    code: int  # its place in the kernel's list
    parameters: tuple[str, ...]
    scipy_name: str
    scipy_arguments: Callable[..., dict[str, Any]]  # from the parameters

    def freeze(self, *params: Any) -> Any:
        """Return the frozen SciPy distribution."""
        import scipy.stats  # slow to import, so only on demand

        return getattr(scipy.stats, self.scipy_name)(**self.scipy_arguments(*params))

    def __reduce__(self) -> tuple[Any, ...]:
        return get_family, (self.name,)


FAMILIES = {
    family.name: family
    for family in [
        Family(
            name="gamma",
            code=0,
            parameters=("shape", "scale"),
            scipy_name="gamma",
            scipy_arguments=lambda shape, scale: {"a": shape, "scale": scale},
        ),
    ]
}


def get_family(name: str) -> Family:
    try:
        return FAMILIES[name]
    except (KeyError, TypeError):
        raise ValueError(f"family must be one of {list(FAMILIES)}, not {name!r}.") from None
