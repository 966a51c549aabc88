import subprocess
import sys
from pathlib import Path

import pytest

from tests.gpuless import missing, require

ROOT = Path(__file__).parents[2]


def test_a_missing_layer_skips_with_the_reason(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert missing("emulator") is not None
    with pytest.raises(pytest.skip.Exception, match="emulator"):
        require("emulator")


@pytest.mark.parametrize("where", ["", "def test_one(): "])
def test_no_skips_turns_a_skip_into_a_failure(where, tmp_path):
    skip = "pytest.skip('needs a thing', allow_module_level=True)"
    (tmp_path / "test_one.py").write_text(f"import pytest\n{where}{skip}\n")
    command = [sys.executable, "-m", "pytest", "-p", "tests.conftest", "--no-skips", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode in (1, 2)
    assert "--no-skips" in done.stdout
    assert "needs a thing" in done.stdout


def test_importing_the_layers_imports_no_cuda_library():
    script = (
        "import sys; from tests.gpuless import emulator, nvrtc, standin; "
        "sys.exit(not {'cupy', 'cuda.bindings'}.isdisjoint(sys.modules))"
    )
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)
