"""`kubeply lsp`."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.language_client import Editor
from support.needs import unavailable
from support.workspace import Workspace

ROOT = Path(__file__).parents[2]
CLUSTERS = """\
@Cluster dev
kubernetes: "1.27"
operators: {kuberay: 1.4.2}
vars: {tag: 1}
---
@Cluster prod
extends: dev
overlays: [pins]
rules: [{field: container.image, pattern: "web:.*", why: Only ours.}]
---
@Profile pins
images: {web: {tag: 9}}
"""
GPU = """\
@Profile gpu
params:
  nodes: {type: integer, default: 1, max: 4, doc: "How many `nodes` ``` to <b>take</b>."}
container: {image: "web:0", env: [{name: NODES, value: "${{ vars.nodes }}"}]}
"""
TASK = '@Task web\ntype: Job\nuses: [gpu]\nvars: {nodes: 2}\ncontainer:\n  image: "web:${{ vars.tag }}"\n'
WEB = "profiles/web.yaml"


def write_project(root):
    workspace = Workspace(root.resolve())
    for name, text in (("profiles/clusters.yaml", CLUSTERS), ("profiles/gpu.yaml", GPU), (WEB, TASK)):
        workspace.write(name, text)
    return workspace


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    editor = Editor(write_project(tmp_path_factory.mktemp("lsp")).root)
    yield editor
    editor.close()


@pytest.fixture
def editor(server):
    for name in (WEB, "profiles/gpu.yaml", "profiles/clusters.yaml"):
        server.type(name)
    server.at("hover", WEB, "type")  # which also drops what the last test left unread
    return server


def test_a_fault_is_shown_as_it_is_typed_and_goes_with_its_fix(editor):
    saved = (editor.root / WEB).read_text()
    editor.type(WEB, TASK + 'pod: {metadata: {annotations: {a: "😀é"}}, nodeSelectr: {a: b}}\n')
    (fault,) = editor.diagnostics(WEB)
    assert (fault["code"], editor.text_at(editor.uri(WEB), fault["range"])[1]) == ("unknown-field", "nodeSelectr")
    asked = {"textDocument": {"uri": editor.uri(WEB)}, "range": fault["range"], "context": {"diagnostics": [fault]}}
    (action,) = editor.ask("textDocument/codeAction", **asked)
    (edit,) = action["edit"]["changes"][editor.uri(WEB)]
    assert (editor.text_at(editor.uri(WEB), edit["range"])[1], edit["newText"]) == ("nodeSelectr", "nodeSelector")
    assert editor.type(WEB).diagnostics(WEB, lambda found: not found) == []
    assert (editor.root / WEB).read_text() == saved
    assert not (editor.root / "golden").exists()


def test_a_fault_is_shown_in_the_file_to_change_while_another_is_broken(editor):
    editor.type("profiles/broken.yaml", "@Task other\ntype: [\n").diagnostics("profiles/broken.yaml")
    editor.type(WEB, TASK.replace("vars: {nodes: 2}", "vars: {nodes: 2, tag: a b}"))
    assert "invalid-image" in [each["code"] for each in editor.diagnostics(WEB)]
    editor.send(method="textDocument/didClose", params={"textDocument": {"uri": editor.uri("profiles/broken.yaml")}})
    editor.diagnostics("profiles/broken.yaml", lambda found: not found)


def test_it_follows_files_that_change_outside_the_editor(editor):
    editor.type(WEB, TASK.replace("[gpu]", "[gpu, later]")).diagnostics(WEB)
    made = Workspace(editor.root).write("profiles/new/later.yaml", "@Profile later\n")
    editor.diagnostics(WEB, lambda found: not found)
    shutil.rmtree(made.parent)
    assert "no Profile or PodTemplate `later`" in editor.diagnostics(WEB)[0]["message"]


def test_hover_tells_each_clusters_value_and_who_set_it(editor):
    dev, prod = editor.at("hover", WEB, "image")["contents"]["value"].split("\n\n")
    assert "# dev/web\ncontainer.image = web:1\n" in dev
    assert re.search(r"wins +Task web +profiles/web.yaml:8.*overridden +Profile gpu", dev, re.DOTALL)
    assert "container.image = web:9\n" in prod
    assert re.search(r"Profile pins +profiles/clusters.yaml:18 +images.web.tag: 9", prod)
    assert "Only ours." in prod


def test_hover_on_a_param_keeps_its_doc_as_text(editor):
    text = editor.at("hover", "profiles/gpu.yaml", "vars.nodes")["contents"]["value"]
    assert text.startswith(
        "````text\nparam nodes: a whole number of at most 4\nHow many `nodes` ``` to <b>take</b>.\n````"
    )
    assert "# dev/web, prod/web\nvars.nodes = 2" in text


def test_an_editor_that_takes_no_markdown_gets_none(editor):
    plain = Editor(editor.root, formats=["plaintext"])
    try:
        contents = plain.type(WEB).at("hover", WEB, "image")["contents"]
    finally:
        plain.close()
    assert (contents["kind"], contents["value"][:10]) == ("plaintext", "# dev/web\n")


@pytest.mark.parametrize("mark", ["\u2028", "\u2029", "\x85"])
def test_only_a_line_feed_ends_a_line(editor, mark):
    editor.type(WEB, f"# pasted{mark}\n" + TASK + "  workingDr: /work\n")
    (fault,) = editor.diagnostics(WEB, lambda found: any("workingDr" in each["message"] for each in found))
    assert editor.text_at(editor.uri(WEB), fault["range"])[1] == "workingDr: /work"


def test_hover_works_while_the_file_is_half_typed(editor):
    editor.type(WEB, TASK + "  comm\nspec: {\n")
    assert "web:9" in editor.at("hover", WEB, "image")["contents"]["value"]


@pytest.mark.parametrize("word", ["phrase: s", "inner", "stringData", "key:", "objects", "vars: ", "vars.phrase"])
def test_hover_keeps_a_secrets_values_out(editor, word):
    editor.type(
        WEB,
        '@Task web\nvars: {phrase: sesame, inner: "${{ vars.phrase }}"}\nobjects:\n  - apiVersion: v1\n'
        '    kind: Secret\n    metadata: {name: s}\n    stringData: {key: "${{ vars.inner }}", other: sesame2}\n',
    )
    text = editor.at("hover", WEB, word)["contents"]["value"]
    assert "hidden" in text
    assert "sesame" not in text


@pytest.mark.parametrize(
    ("name", "word", "found"),
    [
        (WEB, "gpu]", [("profiles/gpu.yaml", "gpu")]),
        (WEB, "vars.tag", [("profiles/clusters.yaml", "tag")]),
        (WEB, "nodes", [("profiles/gpu.yaml", "nodes"), (WEB, "nodes")]),
        ("profiles/clusters.yaml", "dev\noverlays", [("profiles/clusters.yaml", "dev")]),
    ],
)
def test_definition(editor, name, word, found):
    assert [editor.text_at(each["uri"], each["range"]) for each in editor.at("definition", name, word)] == found


def test_definition_of_a_type_and_of_a_file(editor):
    assert editor.at("definition", WEB, "Job")[0]["uri"].endswith("/templates/Job.yaml.j2")
    editor.type("profiles/_a.txt", "text").type(WEB, TASK + "configMaps: {c: {files: [_a.txt]}}\n")
    assert [each["uri"] for each in editor.at("definition", WEB, "_a.txt")] == [editor.uri("profiles/_a.txt")]


@pytest.mark.parametrize(
    ("word", "found"),
    [
        ("gpu}", {(WEB, "gpu")}),
        ("nodes:", {("profiles/gpu.yaml", "nodes"), ("profiles/gpu.yaml", "vars.nodes"), (WEB, "nodes")}),
    ],
)
def test_references(editor, word, found):
    places = editor.at("references", "profiles/gpu.yaml", word, context={"includeDeclaration": False})
    assert {editor.text_at(each["uri"], each["range"]) for each in places} == found


@pytest.mark.parametrize(
    ("text", "offered", "left_out"),
    [
        (TASK + "‸", {"pod", "spec", "manual"}, {"container", "operators"}),
        (TASK + "  ima‸\n  args: [a]\n", {"imagePullPolicy"}, {"image", "nodeSelector"}),
        (TASK + "spec:\n  ‸\n", {"backoffLimit"}, {"replicas", "successPolicy"}),
        (TASK + "pod: {tolerations: [{‸\n", {"effect", "key"}, set()),
        (TASK + "  env:\n    - ‸\n", {"name", "valueFrom"}, set()),
        (TASK + '  args: ["${{ vars.‸\n', {"nodes", "tag"}, set()),
        (TASK + '  args: ["${{ vars.tag | ‸ }}"]\n', {"default", "flags"}, set()),
        ("@Task web\nuses: [g‸\ntype: Job\n", {"gpu", "pins"}, {"web"}),
        ("@Task web\nuses:\n  - ‸\n", {"gpu"}, set()),
        ("@Task web\nuses: [gpu]\nvars:\n  ‸\n", {"nodes"}, set()),
        ('@Profile p\nrules:\n  - assert: "${{ ‸\n', {"total", "pod", "vars"}, set()),
        ('@Profile p\nrules:\n  - assert: "${{ pod.securityContext.‸\n', {"runAsUser"}, {"total"}),
        (TASK + '  args: ["${{ ‸\n', {"vars"}, {"total"}),
        ("@Task web\nchart:\n  ‸\n", {"repo", "valueFiles"}, {"image"}),
        ("@Task web\ntype: ‸\n", {"Job", "RayJob"}, set()),
        ("@Task web\nroles:\n  ‸\ntype: RayJob\n", {"head", "worker", "submitter"}, {"master"}),
        ("@Task web\ntype: RayJob\nroles:\n  worker:\n    ‸\n", {"groups", "maxReplicas", "container"}, set()),
        ("@Task web\ntype: RayJob\nspec:\n  ‸\n", {"entrypoint"}, {"deletionStrategy"}),
        ("@Profile p\noverrides:\n  - when: {cluster: ‸}\n", {"dev", "prod"}, set()),
    ],
)
def test_completion(editor, text, offered, left_out):
    labels = {item["label"] for item in editor.type(WEB, text).at("completion", WEB)}
    assert offered <= labels
    assert not left_out & labels


def test_no_request_fails_anywhere_in_garbled_text(editor):
    text = TASK + "? [a]\n: *b\n\t- \"é\nroles: {'\n---\n- - {a: [\n"
    lines = editor.type(WEB, text).texts[WEB].split("\n")
    for number in range(len(lines) + 1):
        for column in (0, 3, 99):
            asked = {"textDocument": {"uri": editor.uri(WEB)}, "position": {"line": number, "character": column}}
            for method in ("hover", "completion", "definition"):
                editor.ask(f"textDocument/{method}", **asked)
    assert editor.type(WEB).at("definition", WEB, "gpu]")


def test_without_the_extra_it_says_what_to_install(tmp_path):
    script = "import sys; sys.modules['pygls'] = None; sys.argv = ['kubeply', 'lsp']; import kubeply.__main__"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "kubeply[lsp]" in done.stderr) == (1, True)


SESSION = """
local function wait(what, holds) assert(vim.wait(60000, holds, 20), "no " .. what) end
local function line(number) return vim.api.nvim_buf_get_lines(0, number - 1, number, true)[1] end
vim.cmd.edit("profiles/web.yaml")
wait("server", function() return #vim.lsp.get_clients({bufnr = 0}) > 0 end)
vim.cmd("normal! 5G$iu")
wait("diagnostic", function() return #vim.diagnostic.get(0) > 0 end)
print("typed: " .. line(5) .. "\\nfault: " .. vim.diagnostic.get(0)[1].code .. "\\n")
vim.lsp.buf.code_action({apply = true})
wait("fix", function() return #vim.diagnostic.get(0) == 0 end)
print("fixed: " .. line(5) .. "\\n")
vim.api.nvim_win_set_cursor(0, {8, 3})
vim.lsp.buf.hover()
wait("hover", function() return vim.b.lsp_floating_preview end)
local shown = vim.api.nvim_win_get_buf(vim.b.lsp_floating_preview)
print(table.concat(vim.api.nvim_buf_get_lines(shown, 0, -1, true), "\\n"))
vim.api.nvim_win_set_cursor(0, {5, 8})
vim.lsp.buf.definition()
wait("jump", function() return vim.fn.expand("%:t") ~= "web.yaml" end)
print("\\njumped: " .. vim.fn.expand("%:t") .. " " .. vim.api.nvim_get_current_line() .. "\\n")
"""


def test_in_neovim_with_the_manuals_own_lines(tmp_path):
    if not shutil.which("nvim"):
        unavailable("nvim is not on PATH")
    root = write_project(tmp_path / "project").root
    (tmp_path / "init.lua").write_text(re.search(r"(?s)```lua\n(.*?)```", (ROOT / "docs/editors.md").read_text())[1])
    (tmp_path / "session.lua").write_text(SESSION)
    env = {"HOME": str(tmp_path), "PATH": str(Path(sys.executable).parent), "PYTHONPATH": str(ROOT / "compiler")}
    command = [shutil.which("nvim"), "--headless", "-n", "-u", tmp_path / "init.lua", "-l", tmp_path / "session.lua"]
    done = subprocess.run(command, cwd=root, env=env, capture_output=True, text=True, timeout=300)
    said = done.stdout + done.stderr
    assert done.returncode == 0, said
    for words in ("typed: uses: [gpuu]", "fault: unknown-reference", "fixed: uses: [gpu]", "container.image = web:9"):
        assert words in said
    assert "jumped: gpu.yaml metadata: {name: gpu}" in said


def test_the_manual_shows_a_real_hover():
    editor, file = Editor(ROOT.resolve()), "profiles/teams/search/training.yaml"
    try:
        text = editor.type(file).at("hover", file, "vars.workers")["contents"]["value"]
    finally:
        editor.close()
    assert text.replace("```\n\n```text\n", "") in (ROOT / "docs/editors.md").read_text()
