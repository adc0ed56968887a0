"""The documents stage: a project's files as Clusters, Profiles, PodTemplates and Tasks."""
