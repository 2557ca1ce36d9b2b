"""The compiled code: what a learner does for each row. Each .pyx file lists its own parts."""
