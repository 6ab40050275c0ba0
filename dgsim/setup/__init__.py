"""Makes interval 0: finds the model, reads its scenario and layers, and runs its setup."""
