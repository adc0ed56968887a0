"""Several versions of each file of one project, for tests that edit it at random."""

JOB = 'type: Job\ncontainer: {image: "a:1"}\n'
POD = "{containers: [{name: node, image: 'a:1'}]}"
RUNTIME = (
    "@Task runtime\nobjects:\n  - apiVersion: trainer.kubeflow.org/v1alpha1\n    kind: ClusterTrainingRuntime\n"
    "    metadata: {name: own}\n    spec: {template: {spec: {replicatedJobs: [{name: %s, template: {metadata: "
    "{labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}}, spec: {template: {spec: " + POD + "}}}}]}}}\n"
)
ACCOUNT = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: %s}}"
NODE = "{apiVersion: v1, kind: Node, metadata: {name: node, labels: {pool: %s}}, status: {allocatable: {pods: 9}}}\n"
SERVICE = "{apiVersion: v1, kind: Service, metadata: {name: s}, spec: {ports: [{port: 1}], selector: {app: %s}}}"
# Each file's versions. The first of each makes a project with no fault.
VERSIONS = {
    "profiles/dev.yaml": [
        "@Cluster dev\noperators: {trainer: 2.1.0}\nvars: {tag: 1}\n",
        "@Cluster dev\noperators: {trainer: 2.1.0}\nvars: {tag: 2}\ninventory: _held/*.yaml\ntags: [small]\n",
        "@Cluster dev\noverlays: [pins]\nvars: {tag: 1}\nfolder: x${{ vars.n }}\n",
        "@Cluster dev\nvars: {tag: 1}\noverrides: [{when: {task: a}, container: {image: 'z:1'}}]\n",
        "@Cluster dev\nvars: [\n",
    ],
    "profiles/prod.yaml": [
        "@Cluster prod\nextends: dev\noverlays: [pins]\n",
        "@Cluster prod\noperators: {jobset: 0.12.0}\nvars: {tag: 3}\nallow: [unused-var]\n",
    ],
    "profiles/pins.yaml": ["@Profile pins\nimages: {a: {tag: 2}}\n", "@Profile pins\nimages: {q: {tag: 2}}\n", ""],
    "profiles/gpu.yaml": [
        "@Profile gpu\npod: {nodeSelector: {pool: gpu}}\n",
        "\n\n@Profile gpu\npod: {serviceAccountName: runer}\nrules: [{field: container.image, locked: true}]\n",
        "@Profile gpus\nroles: {loader: {container: {image: 'b:1'}}}\n",
    ],
    "profiles/default.yaml": [
        "@Profile spare\n",
        "@Profile gpu\nspec: {parallelism: 2}\n",
        "apiVersion: v1\nkind: PodTemplate\nmetadata: {name: default}\ntemplate: {spec: {priorityClassName: a}}\n",
    ],
    "profiles/a.yaml": [
        "@Task a\nuses: [gpu]\n" + JOB,
        "@Task a\nvars: {n: 1}\npod: {metadata: {labels: {app: a}}, serviceAccountName: runner}\n" + JOB,
        "@Task a\nclusters: {tag: small}\n" + JOB,
        "@Task renamed\n" + JOB,
        "@Task a\ntype: Job\n  container: {}\n",
    ],
    "profiles/b.yaml": [
        "@Task b\ntype: Own\n",
        "@Task b\nextends: a\noverrides: [{when: {task: renamed}, folder: y}]\n",
        "@Task b\ntype: JobSet\nroles: {loader: {replicas: 1}}\ncontainer: {image: 'a:1'}\n",
        "@Task b\nworkloadName: a\n" + JOB,
    ],
    "profiles/c.yaml": [
        "@Task c\nconfigMaps: {k: {files: [_data/*.txt]}}\n" + JOB,
        "@Task c\nfrom: _up\n",
        f"@Task c\nobjects: [{SERVICE % 'a'}]\n" + JOB,
        f"@Task c\nobjects: [{SERVICE % 'a-1'}]\n" + JOB,
    ],
    "profiles/ground.yaml": [f"@Task ground\nobjects: [{ACCOUNT % name}]\n" for name in ("runner", "runner-2")],
    "profiles/train.yaml": [
        "@Task train\ntype: TrainJob\nspec: {runtimeRef: {name: own}}\npod: {serviceAccountName: runner}\n"
        "container: {image: 'a:1'}\n"
    ],
    "profiles/runtime.yaml": [RUNTIME % "node", RUNTIME % "launcher"],
    "profiles/_data/1.txt": ["one", "uno"],
    "profiles/_data/2.txt": ["two"],
    "profiles/_up/1.yaml": [ACCOUNT % "up", "{apiVersion: v1, kind: Pod, metadata: {name: up}, spec: " + POD + "}"],
    "profiles/_up/2.yaml": [ACCOUNT % "runer", "{"],
    "profiles/_held/nodes.yaml": [NODE % "gpu", NODE % "cpu"],
    "profiles/_held/accounts.yaml": [ACCOUNT % "other"],
    "templates/Own.yaml.j2": [
        "apiVersion: v1\nkind: Pod\nspec: {containers: [{name: c, image: 'o:{{ vars.%s }}'}]}\n" % name  # noqa: UP031
        for name in ("tag", "n")
    ],
}


def edit_at_random(rng, project, versions):
    """Writes another version of one file, or renames or deletes it. Gives its name."""
    spoilt = [name for name in versions if not (project.root / name).exists()]
    name = rng.choice(spoilt if spoilt and rng.random() < 0.6 else list(versions))
    path, moved, action = project.root / name, project.root / name.replace(".", "-moved.", 1), rng.random()
    if action < 0.1:
        path.unlink(missing_ok=True)
    elif action < 0.2 and path.exists():
        path.replace(moved)
    else:
        moved.unlink(missing_ok=True)
        project.write(name, versions[name][0] if action < 0.5 else rng.choice(versions[name]))
    return name
