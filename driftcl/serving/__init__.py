"""What `driftcl run` and the keyed models share: late labels joined by id. Nothing is public."""
