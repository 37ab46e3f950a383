"""Checkpoints on disk and on the Hub: loading, saving, pushing, migrations, cards, adapters and Auto registration."""
