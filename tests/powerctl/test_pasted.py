import pytest

import powerctl
from powerctl.errors import InputError


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("```toml", "code fence"),
        ("version =\u00a01", "no-break"),
        ("name = “North”", "curly quotes"),
        (r'extends = "C:\Users\site.toml"', "Windows path"),
        ("site.ceiling_mw = 70,5", "decimal point"),
    ],
)
def test_a_pasted_scenario_is_told_the_cause(tmp_path, line, cause):
    (tmp_path / "s.toml").write_bytes(f"# North\r\n{line}\r\n".encode())
    with pytest.raises(InputError, match=f"line 2.*{cause}"):
        powerctl.load(tmp_path / "s.toml")
