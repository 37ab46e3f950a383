"""Fine-tuning on Trainer."""
