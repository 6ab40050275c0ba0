"""What a user declares in a model, and how that is checked and made into a `Spec`."""
