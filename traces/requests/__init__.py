"""Reads a log of inference requests, as demand over time."""

from powerctl.traces.options import RequestOptions
from powerctl.traces.requests.reading import Demand, read_requests

__all__ = ["Demand", "RequestOptions", "read_requests"]
