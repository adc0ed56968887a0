"""What KServe's webhook refuses, and what its controller accepts and never serves."""
