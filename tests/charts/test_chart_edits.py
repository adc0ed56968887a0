"""The engine under `build --watch` and `lsp` follows a chart's files and values."""

import pytest

import kubeply
from kubeply.core.workers import in_step
from kubeply.driver.incremental import Engine
from support.charts import DEFAULTS, DEPLOYMENT, TASK, config_map, write_chart


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("profiles/_v.yaml", "replicas: 3"),
        ("chart/values.yaml", DEFAULTS.replace("acme", "other")),
        ("chart/templates/api.yaml", DEPLOYMENT.replace("2.0", "2.1")),
        ("chart/templates/new/one.yaml", config_map(a="1")),
        ("chart/.helmignore", "api.yaml"),
    ],
)
def test_an_edit_gives_what_a_build_from_cold_gives(workspace, helm, name, text):
    workspace.write("profiles/_v.yaml", "replicas: 2")
    write_chart(workspace).layers(TASK + "  valueFiles: [_v.yaml]\n")
    engine = Engine(str(workspace.root))
    (before,) = in_step([engine.build()])
    workspace.write(name, text)
    assert engine.refresh(disk=True)
    assert before != in_step([engine.build()])[0] == kubeply.Project(workspace.root).compile()
