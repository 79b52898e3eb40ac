"""Installs releases of any size from the chart beside this file."""

from dataclasses import dataclass
from pathlib import Path

from benchmark.lab import Lab

CHART = Path(__file__).with_name("chart")


@dataclass(frozen=True)
class Size:
    """The chart's values."""

    services: int
    agents: int

    @property
    def objects(self) -> int:
        """How many objects the chart renders."""
        return self.services * 9 + self.agents * 6


SMALL = Size(services=1, agents=0)
MEDIUM = Size(services=2, agents=1)
LARGE = Size(services=10, agents=5)


def upgrade_arguments(name: str, size: Size) -> list[str]:
    """Returns what follows `upgrade`. Each release has the namespace of its own name."""
    values = f"services={size.services},agents={size.agents}"
    return [name, str(CHART), "--namespace", name, "--create-namespace", "--set", values]


def install(lab: Lab, name: str, size: Size, *flags: str) -> None:
    """Installs a release with Helm."""
    lab.output("helm", "upgrade", "--install", *upgrade_arguments(name, size), *flags)
