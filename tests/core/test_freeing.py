"""A project's files are freed with it. A cycle would keep them until the collector's next full pass."""

import gc
import weakref

import kubeply
from support.layering import profile, task, write


def test_a_project_is_freed_without_the_collector(workspace):
    write(workspace, profile("p", "pod: {hostname: h}"), task("uses: [p]"))
    gc.disable()
    try:
        project = kubeply.Project(workspace.root)
        project.compile()
        documents = project._compiler.project_index.documents
        parts = [weakref.ref(each) for each in (documents, documents.profiles["p"])]
        del project, documents
        assert [part() for part in parts] == [None, None]
    finally:
        gc.enable()
