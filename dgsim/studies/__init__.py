"""Studies that choose their own runs: fitting a model to data, and finding which parameters matter."""
