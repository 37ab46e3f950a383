"""Checkpoints on disk and on the Hub: loading, migrations, cards, adapters and Auto registration."""
