"""What holds across all rows: the weights θ and their covariance."""
