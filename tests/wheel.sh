#!/bin/bash
# Builds the wheel and installs it where there is no Rust. Then, outside the checkout, it runs the Python tests, a
# notebook, the examples and docs/python.md. Usage: wheel.sh PYTHON, with pytest, PyTorch, NumPyro, ArviZ and Jupyter.
set -euo pipefail
checkout=$(realpath "$(dirname "$0")/..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
"$1" -m pip wheel --quiet --no-deps --wheel-dir "$scratch" "$checkout"
"$1" -m venv --system-site-packages "$scratch/env"
cd "$scratch"
export PATH=$scratch/env/bin:/usr/bin:/bin

# The package must find its command where `--target` puts it, which is on no PATH.
pip install --quiet --no-deps --target "$scratch/target" moonbayes-*.whl
PYTHONPATH=$scratch/target python -c 'import moonbayes; moonbayes.posterior("linear", hidden=[], progress=False)'

pip install --quiet moonbayes-*.whl
python -m pytest --quiet -p no:cacheprovider "$checkout/tests/python"
python "$checkout/tests/notebook.py"
python "$checkout/examples/benchmark_table.py" diabetes --width 2 --splits 2
python "$checkout/examples/judge_methods.py"
python - <<'END'
import moonbayes

for source in ("moons", "sine"):
    board = moonbayes.open(f"runs/judged-{source}").scoreboard
    assert board["NUTS"]["answer"] == "yes" and list(board)[-1] == "prior", board
END
"$checkout/tests/manual.sh"
