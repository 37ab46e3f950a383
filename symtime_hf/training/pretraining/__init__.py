"""The parts of a pre-training run: its model, batches, optimizers and saved state."""
