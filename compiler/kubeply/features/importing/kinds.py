"""The kinds that `import` knows: all that kubeply ships, whichever of them the project lists."""

from kubeply.operators import shipped_catalogue

SHIPPED = shipped_catalogue()
