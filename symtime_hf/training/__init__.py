"""Pre-training on Accelerate, and fine-tuning on Trainer."""
