"""What a railway is: the asset model, alignment geometry and the vocabulary."""
