"""What KubeRay does with a RayCluster, a RayJob or a RayService."""
