from typing import Any

from harness import Method, NetworkMethod, hookimpl


class SmallNetwork(NetworkMethod):
    """Three convolutions, trained from random weights."""

    name = "small-network"
    side: int = 64

    def network(self, n_classes: int) -> Any:
        from torch import nn

        layers = []
        for before, after in ((3, 16), (16, 32), (32, 64)):
            layers += [nn.Conv2d(before, after, 3, 2, 1), nn.BatchNorm2d(after), nn.ReLU()]
        layers += [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, n_classes)]
        return nn.Sequential(*layers)


@hookimpl
def provide_methods() -> list[type[Method]]:
    return [SmallNetwork]
