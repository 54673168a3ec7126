import sys
from pathlib import Path

import pytest

from powerctl.traces import TraceOptions, read_trace

sys.path.append(str(Path(__file__).parent))  # for trace_logs, which parameter lists need
pytest.register_assert_rewrite("trace_logs")


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Reads text or bytes, from a file whose name tells nothing."""
    path = tmp_path_factory.mktemp("traces") / "log"

    def read(content, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_trace(path, TraceOptions(**options))

    return read
