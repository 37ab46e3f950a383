import os

os.environ["HF_HUB_OFFLINE"] = "1"  # before anything imports the Hub's client
