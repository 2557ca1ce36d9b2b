"""From a raw row to the numbers that the adaptive learners weigh."""
