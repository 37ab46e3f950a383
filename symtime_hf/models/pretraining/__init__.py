"""What only pre-training needs: its model, its losses, the symbol encoder and the tokenizer."""
