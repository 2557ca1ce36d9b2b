"""What all learners share: rows, labels, tasks, losses and saved state. Nothing here is public."""
