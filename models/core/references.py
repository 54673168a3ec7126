"""The sources of the published defaults."""

from enum import StrEnum


class Source(StrEnum):
    """A source marked second-hand is one that we know only from the accounts of others."""

    BAC = "A BAC dry cooler, second-hand from the Modelica Buildings library"
    COLUMBUS = "The TMY3 weather file of Columbus, Ohio"
    DYNAMO = "Meta's Dynamo paper, ISCA 2016, second-hand"
    MAXWELL = "The Maxwell BMOD0165 data sheet"
    MEGAPACK = "Tesla's figures for the Megapack 2 XL, second-hand"
    META_CAPPING = "Meta's paper on capping, arXiv 2605.24461, second-hand"
    META_HALL = "Meta's 2011 design of a free-air hall, second-hand"
    MODELICA = "The Modelica Buildings library"
    NVIDIA_SMI = "The nvidia-smi captures in github.com/NVIDIA/k8s-test-infra"
    OCP_PLATE = "Our fit to OCP's 1 kW cold plate, second-hand from the Modelica Buildings library"
    OPENBIC = "The aalc-rpu firmware in github.com/facebook/OpenBIC"
    PROMETHEUS = "Meta's article Inside Prometheus, October 2026, second-hand"
    STABILIZATION = "A paper on power stabilization for AI training, arXiv 2508.14318"
    XDU1350 = "The rating of the Vertiv XDU1350, second-hand"
