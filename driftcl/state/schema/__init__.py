"""The keys of the saved state, in one module for each part of the package."""
