"""The least that kubeply's libraries allow: one option, one model and one line of YAML, started as kubeply starts."""

import gc
import os
import sys
from types import SimpleNamespace


def main():
    gc.disable()
    sys.modules["pydantic.plugin._loader"] = SimpleNamespace(get_plugins=tuple)

    import typer
    from pydantic import BaseModel
    from ruamel.yaml import YAML

    class Task(BaseModel):
        name: str

    app = typer.Typer()

    @app.command()
    def build(jobs: int = 1):
        print(Task.model_validate(YAML(typ="safe").load("name: bare")).name, flush=True)
        os._exit(0)

    app()


if __name__ == "__main__":
    main()
