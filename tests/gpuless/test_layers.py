import subprocess
import sys
from pathlib import Path

import pytest

from tests.gpuless import missing, require


def test_a_missing_layer_skips_except_in_ci(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CI", raising=False)
    assert missing("emulator") is not None
    with pytest.raises(pytest.skip.Exception, match="emulator"):
        require("emulator")
    monkeypatch.setenv("CI", "true")
    with pytest.raises(pytest.fail.Exception, match="emulator"):
        require("emulator")


def test_importing_the_layers_imports_no_cuda_library():
    script = (
        "import sys; from tests.gpuless import emulator, nvrtc, standin; "
        "sys.exit(not {'cupy', 'cuda.bindings'}.isdisjoint(sys.modules))"
    )
    subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[2], check=True)
