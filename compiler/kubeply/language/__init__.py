"""kubeply's own language: from documents, through layers and the merge, to finished objects and their rules."""
