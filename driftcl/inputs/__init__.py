"""How raw values are named and described as features. Nothing here is public."""
