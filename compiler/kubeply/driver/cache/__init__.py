"""A command does again only what its inputs changed. `docs/architecture.md` says how."""
