"""What the Spark operator and `spark-submit` refuse or pass over."""
