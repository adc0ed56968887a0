"""The benchmark of charts runs. Nothing here is timed."""

import subprocess
import sys
from pathlib import Path

from support.charts import write_chart

MEASURE = "import charts, pathlib, sys; charts.print_tables(*charts.measure(pathlib.Path(sys.argv[1]), sys.argv[2], 1))"


def test_it_builds_a_folder_of_charts(workspace, helm):
    write_chart(workspace, "charts/api")
    command = [sys.executable, "-c", MEASURE, workspace.root / "scratch", workspace.root / "charts"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2] / "benchmarks", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "against `helm template`" in done.stdout
