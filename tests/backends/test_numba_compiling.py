"""The vector type's elementary functions, and the cache of compiled code."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np

import nram_numba
from nram_numba.functions import exp, log, log_sigmoid, sigmoid, tanh
from nram_numba.lanes import LANES, rows_of

ENTRY = """
from nram_numba import helper
from nram_numba.compiling import compile_entry

def entry():
    return helper.answer()

compiled = compile_entry(entry, "test", ())
print(compiled(), "cached" if compiled.stats.cache_hits else "compiled")
"""


def test_an_edit_to_a_helper_in_another_file_is_compiled(tmp_path):
    package = tmp_path / "nram_numba"
    package.mkdir()
    shutil.copy(Path(nram_numba.__file__).with_name("compiling.py"), package)
    (package / "__init__.py").touch()
    (package / "entry.py").write_text(ENTRY)

    def run(answer):
        helper = f"from nram_numba.compiling import inlined\n@inlined\ndef answer():\n    return {answer}\n"
        (package / "helper.py").write_text(helper)
        environment = {**os.environ, "PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-B", "-c", "import nram_numba.entry"]
        return subprocess.check_output(command, env=environment, cwd=tmp_path, text=True).strip()

    assert [run(1), run(1), run(2)] == ["1 compiled", "1 cached", "2 compiled"]


@numba.njit
def apply_each(inputs, outputs):
    for i in range(len(inputs)):
        x, results = rows_of(inputs)[i], rows_of(outputs[i])
        results[0], results[1], results[2] = exp(x), log(exp(x)), sigmoid(x)
        results[3], results[4] = log_sigmoid(x), tanh(x)


def functions_of(values):
    inputs = np.asarray(values, np.float32).reshape(-1, LANES)
    outputs = np.empty((len(inputs), 5, LANES), np.float32)
    apply_each(inputs, outputs)
    return outputs.swapaxes(0, 1).reshape(5, -1)


def test_float32_functions_are_within_a_few_roundings():
    x = np.linspace(-86, 86, 2**14).astype(np.float32).astype(float)
    powers, logs, sigmoids, log_sigmoids, tanhs = functions_of(x)
    few = 4 * np.finfo(np.float32).eps
    np.testing.assert_allclose(powers, np.exp(x), rtol=few)
    np.testing.assert_allclose(logs, np.log(powers.astype(float)), rtol=few)
    np.testing.assert_allclose(sigmoids, 1 / (1 + np.exp(-x)), rtol=few)
    np.testing.assert_allclose(log_sigmoids, -np.logaddexp(0, -x), rtol=few, atol=few)
    np.testing.assert_allclose(tanhs, np.tanh(x), atol=few)


def test_saturation_is_exact_and_nan_stays_nan():
    assert np.isnan(functions_of([np.nan] * LANES)).all()
    powers, _, sigmoids, log_sigmoids, tanhs = functions_of([-np.inf, -1e30, -1000, 1000] * 4)[:, :4]
    assert powers[:3].tolist() == [0, 0, 0]
    assert sigmoids.tolist() == [0, 0, 0, 1]
    assert log_sigmoids[2:].tolist() == [-1000, 0]
    assert tanhs.tolist() == [-1, -1, -1, 1]
