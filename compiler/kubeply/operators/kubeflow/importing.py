"""What `import` knows of Kubeflow's jobs."""

from kubeply.language.importing import Importer

IMPORTER = Importer(server_defaults={"RunPolicy": {"suspend": False}})
